"""Try a suite against its task on corrupted copies of the sample."""

from prismadv.assessment.backtest.result import Backtest, Trial, load_backtest

__all__ = ["Backtest", "Trial", "load_backtest"]
