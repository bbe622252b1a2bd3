"""The public names. `__init__.py` imports each when it is first used."""

from . import augment as augment
from . import backend as backend
from . import detection as detection
from . import features as features
from . import fmllr as fmllr
from . import gmm as gmm
from . import ivector as ivector
from . import kaldi as kaldi
from . import metrics as metrics
from . import plots as plots
from .errors import NoSpeechError as NoSpeechError
from .errors import SamevoiceError as SamevoiceError
from .errors import SamevoiceWarning as SamevoiceWarning
from .io.audio.audio import Audio as Audio
from .io.audio.audio import AudioFile as AudioFile
from .io.datasets.dataset import Dataset as Dataset
from .io.datasets.dataset import Utterance as Utterance
from .io.lists.scores import Scores as Scores
from .io.lists.trials import Trials as Trials
from .pipeline.batch.evaluate import Evaluation as Evaluation
from .pipeline.batch.evaluate import evaluate as evaluate
from .pipeline.batch.export import extract_features as extract_features
from .pipeline.batch.fuse import FusedScores as FusedScores
from .pipeline.batch.fuse import fuse as fuse
from .pipeline.batch.trials import make_trials as make_trials
from .pipeline.bundled import cluster as cluster
from .pipeline.bundled import compare as compare
from .pipeline.bundled import diarize as diarize
from .pipeline.bundled import enroll as enroll
from .pipeline.bundled import identify as identify
from .pipeline.bundled import load as load
from .pipeline.bundled import track as track
from .pipeline.bundled import verify as verify
from .pipeline.gallery import Gallery as Gallery
from .pipeline.model.recipe import Recipe as Recipe
from .pipeline.model.voiceprint import Voiceprint as Voiceprint
from .pipeline.scoring.decision import Result as Result
from .pipeline.scoring.diarize import Diarization as Diarization
from .pipeline.scoring.identify import Identification as Identification
from .pipeline.scoring.stream import Stream as Stream
from .pipeline.scoring.track import Track as Track
from .pipeline.system import System as System
from .pipeline.system import train as train

__version__: str
