"""Classification of imbalanced, drifting data streams.

Names are imported when first used, so that the command line starts at once.
"""

lazy from skewstream.base.learner import Learner as Learner
lazy from skewstream.checks import check_learner as check_learner
lazy from skewstream.detectors.base import Detector as Detector
lazy from skewstream.detectors.class_adwin import ClassADWIN as ClassADWIN
lazy from skewstream.detectors.ddm_oci import DDMOCI as DDMOCI
lazy from skewstream.detectors.four_rates import LinearFourRates as LinearFourRates
lazy from skewstream.detectors.minority_watch import MinorityWatch as MinorityWatch
lazy from skewstream.detectors.pauc import PAUCPageHinkley as PAUCPageHinkley
lazy from skewstream.diagnosis.result import Diagnosis as Diagnosis
lazy from skewstream.diagnosis.result import diagnose as diagnose
lazy from skewstream.errors import InputError as InputError
lazy from skewstream.errors import InputWarning as InputWarning
lazy from skewstream.evaluation.export import features as features
lazy from skewstream.evaluation.loop import evaluate as evaluate
lazy from skewstream.evaluation.result import Result as Result
lazy from skewstream.explaining.reasons import explain as explain
lazy from skewstream.formats.options import ReadOptions as ReadOptions
lazy from skewstream.learners.active.calmid import CALMID as CALMID
lazy from skewstream.learners.active.micfoal import MicFoal as MicFoal
lazy from skewstream.learners.bagging.estimators import OB as OB
lazy from skewstream.learners.bagging.estimators import OOB as OOB
lazy from skewstream.learners.bagging.estimators import UOB as UOB
lazy from skewstream.learners.baselines.no_change import NoChange as NoChange
lazy from skewstream.learners.baselines.retrained import Retrained as Retrained
lazy from skewstream.learners.boosting.estimator import BoostedTrees as BoostedTrees
lazy from skewstream.learners.calibration.estimator import Calibrated as Calibrated
lazy from skewstream.learners.chunk.accuracy_weighted import AUE as AUE
lazy from skewstream.learners.chunk.accuracy_weighted import AWE as AWE
lazy from skewstream.learners.chunk.aging import WAE as WAE
lazy from skewstream.learners.chunk.kappa_updated import KUE as KUE
lazy from skewstream.learners.chunk.learn_plus_plus import LearnCDS as LearnCDS
lazy from skewstream.learners.chunk.learn_plus_plus import LearnNIE as LearnNIE
lazy from skewstream.learners.chunk.minority_store import REA as REA
lazy from skewstream.learners.chunk.minority_store import SERA as SERA
lazy from skewstream.learners.chunk.minority_store import UncorrelatedBagging as UncorrelatedBagging
lazy from skewstream.learners.elm.ensemble import ESOSELM as ESOSELM
lazy from skewstream.learners.elm.single import OSELM as OSELM
lazy from skewstream.learners.elm.single import WeightedELM as WeightedELM
lazy from skewstream.learners.forest.arf import ARF as ARF
lazy from skewstream.learners.forest.cost_sensitive import CSARF as CSARF
lazy from skewstream.learners.forest.patches import SRP as SRP
lazy from skewstream.learners.forest.resampling import ARFR as ARFR
lazy from skewstream.learners.forest.rose import ROSE as ROSE
lazy from skewstream.learners.memory.estimator import MemoryStack as MemoryStack
lazy from skewstream.learners.perceptrons.onn import ONN as ONN
lazy from skewstream.learners.perceptrons.rlsacp import RLSACP as RLSACP
lazy from skewstream.learners.resetting import ResetOnDrift as ResetOnDrift
lazy from skewstream.learners.synthetic.c_smote import CSMOTE as CSMOTE
lazy from skewstream.learners.synthetic.smote_ob import SMOTEOB as SMOTEOB
lazy from skewstream.learners.synthetic.vfc_smote import VFCSMOTE as VFCSMOTE
lazy from skewstream.learners.tree.estimator import HoeffdingTree as HoeffdingTree
lazy from skewstream.learners.watched.bagging import LeveragingBagging as LeveragingBagging
lazy from skewstream.learners.watched.bagging import SMOTEBagging as SMOTEBagging
lazy from skewstream.learners.watched.bagging import UnderOverBagging as UnderOverBagging
lazy from skewstream.learners.watched.boosting import OnlineAdaBoost as OnlineAdaBoost
lazy from skewstream.learners.watched.boosting import OnlineAdaC2 as OnlineAdaC2
lazy from skewstream.learners.watched.boosting import OnlineRUSBoost as OnlineRUSBoost
lazy from skewstream.live.loading import load as load
lazy from skewstream.live.scorer import LiveModel as LiveModel
lazy from skewstream.registry import detector as detector
lazy from skewstream.registry import model as model
lazy from skewstream.reports.saving import save_report as save_report
lazy from skewstream.schema import Feature as Feature
lazy from skewstream.schema import Schema as Schema
lazy from skewstream.streams.base import Block as Block
lazy from skewstream.streams.base import Stream as Stream
lazy from skewstream.streams.scenarios.classic.chain import Chain as Chain
lazy from skewstream.streams.scenarios.classic.stage import Stage as Stage
lazy from skewstream.streams.scenarios.difficulty.drift import Drift as Drift
lazy from skewstream.streams.scenarios.difficulty.names import CATALOGUE as CATALOGUE
lazy from skewstream.streams.scenarios.difficulty.scenario import Scenario as Scenario
lazy from skewstream.streams.scenarios.lookup import scenario as scenario
lazy from skewstream.streams.scenarios.madelon import Madelon as Madelon
lazy from skewstream.streams.scenarios.payments import Payments as Payments
lazy from skewstream.streams.sources import read as read
lazy from skewstream.streams.sources import read_table as read_table
lazy from skewstream.streams.writing import write as write
lazy from skewstream.studies.definition import Study as Study
lazy from skewstream.studies.runner import run_study as run_study
lazy from skewstream.studies.tuning import Tuning as Tuning

__all__ = [name for name in globals() if not name.startswith("_")]
__version__ = "0.2.0"
