"""The ways to compare speech with a speaker. Each has a `Settings` for recipes and a `Scorer`."""

from samevoice.pipeline.scorers.gmm_ubm import GmmScorer, GmmSettings
from samevoice.pipeline.scorers.interface import Scorer, Settings
from samevoice.pipeline.scorers.ivector import IvectorScorer, IvectorSettings
from samevoice.pipeline.scorers.network import NetworkScorer, NetworkSettings
from samevoice.pipeline.scorers.supervector import SupervectorScorer, SupervectorSettings

AnySettings = GmmSettings | IvectorSettings | SupervectorSettings | NetworkSettings
SCORERS: dict[type[Settings], type[Scorer]] = {
    GmmSettings: GmmScorer,
    IvectorSettings: IvectorScorer,
    SupervectorSettings: SupervectorScorer,
    NetworkSettings: NetworkScorer,
}
