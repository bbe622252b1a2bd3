"""The ways to compare speech with a speaker. Each has a `Settings` for recipes and a `Scorer`."""

from samevoice.pipeline.scorers.gmm_ubm import GmmScorer, GmmSettings
from samevoice.pipeline.scorers.interface import Scorer, Settings
from samevoice.pipeline.scorers.ivector import IvectorScorer, IvectorSettings
from samevoice.pipeline.scorers.network import NetworkScorer, NetworkSettings
from samevoice.pipeline.scorers.onnx import OnnxScorer, OnnxSettings
from samevoice.pipeline.scorers.stored import StoredScorer, StoredSettings
from samevoice.pipeline.scorers.supervector import SupervectorScorer, SupervectorSettings

AnySettings = GmmSettings | IvectorSettings | SupervectorSettings | NetworkSettings | OnnxSettings | StoredSettings
SCORERS: dict[type[Settings], type[Scorer]] = {
    GmmSettings: GmmScorer,
    IvectorSettings: IvectorScorer,
    SupervectorSettings: SupervectorScorer,
    NetworkSettings: NetworkScorer,
    OnnxSettings: OnnxScorer,
    StoredSettings: StoredScorer,
}
