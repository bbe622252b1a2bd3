"""The ways to compare speech with a speaker. Each has a `Settings` for recipes and a `Scorer`."""

from samevoice.pipeline.scorers.gmm_ubm import GmmScorer, GmmSettings
from samevoice.pipeline.scorers.interface import Bank, Cohort, Enrollment, Scorer, Settings, TrainingData
from samevoice.pipeline.scorers.ivector import IvectorScorer, IvectorSettings
from samevoice.pipeline.scorers.supervector import SupervectorScorer, SupervectorSettings

AnySettings = GmmSettings | IvectorSettings | SupervectorSettings
SCORERS: dict[type[Settings], type[Scorer]] = {
    GmmSettings: GmmScorer,
    IvectorSettings: IvectorScorer,
    SupervectorSettings: SupervectorScorer,
}

__all__ = ["SCORERS", "AnySettings", "Bank", "Cohort", "Enrollment", "Scorer", "Settings", "TrainingData"]
