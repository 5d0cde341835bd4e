"""The optimizer's periodic work, off the event loop: learn, write the snapshot, prune the kept batches."""

from collections import defaultdict
from datetime import datetime
from functools import partial
from threading import Lock

import structlog

from prismadv.stream.events import PromptsCandidate, SuiteCandidate, TaskRecord
from prismadv.suites.suite import Suite
from prismadv_services.kafka.catalogue import Catalogue, Drafts, PromptCatalogue, TaskRecords
from prismadv_services.kafka.events import EventParser, EventWriter
from prismadv_services.kafka.follower import TopicView
from prismadv_services.optimizer.examples import Examples
from prismadv_services.optimizer.prompts import PromptLearner
from prismadv_services.optimizer.runs import Loop, Runs, survive
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.optimizer.store import SnapshotFile, Store
from prismadv_services.optimizer.suites import SuiteLearner
from prismadv_services.runtime.model import Models
from prismadv_services.storage.kept_batches import prune
from prismadv_services.storage.task_files import HistoryFiles
from prismadv_services.timing import Every

log = structlog.get_logger(__name__)


class Schedule:
    def __init__(
        self, settings: OptimizerSettings, store: Store, parser: EventParser, runs: Runs, models: Models | None
    ) -> None:
        """Only for settings with a storage."""
        cluster, topics = settings.cluster, settings.topics
        self._settings = settings
        self._storage = storage = str(settings.storage)
        self._store = store
        self._snapshots = SnapshotFile(storage, settings.topic_prefix)
        self._writer = EventWriter(cluster)
        self._examples = Examples(store, storage, settings.learning_batches)
        self._catalogue = Catalogue(cluster, topics, parser)
        self._suites = SuiteLearner(
            store, self._examples, self._catalogue, runs, self._send, settings.learn_from_history
        )
        self._histories = HistoryFiles(storage, settings.topic_prefix)
        self._written_windows: dict[str, int] = {}
        self._erased: dict[str, datetime] = {}
        self._drafts = Drafts(cluster, topics, parser)
        self._followed: list[TopicView] = [self._catalogue, self._drafts]
        self._sifta = None
        if models:
            self._sifta = PromptLearner(settings, store, self._examples, runs, models, self._send)
            self._prompts, self._tasks = PromptCatalogue(cluster, topics, parser), TaskRecords(cluster, topics, parser)
            self._followed += [self._prompts, self._tasks]
        self._is_current = False
        self._prune_if_due = Every(settings.prune_seconds, partial(survive, "prune the kept batches", self._prune))
        self._saved_changes = 0
        self._saving = Lock()
        self.loop = Loop("schedule", self._turn, settings.calibrate_seconds)

    def close(self) -> None:
        """A run that takes longer is abandoned; it is made again after the next start."""
        has_ended = self.loop.close()
        survive("write the snapshot", self._save)
        for topic in self._followed if has_ended else ():
            topic.close()

    def _turn(self) -> None:
        if survive("learn", self._learn):
            self._prune_if_due()
        survive("write the snapshot", self._save)
        survive("write the histories", self._write_histories)

    def _learn(self) -> None:
        for topic in self._followed:
            if self._is_current:
                topic.poll()
            else:
                topic.catch_up()
        self._is_current = True
        histories = self._store.metric_histories()
        for task, live in self._catalogue.live.items():
            if self.loop.stopping.is_set():
                return
            self._suites.learn(live, self._drafts.latest.get(task), histories.get(task))
        if self._sifta:
            self._retrain(self._sifta)

    def _retrain(self, sifta: PromptLearner) -> None:
        sources: defaultdict[str, list[tuple[TaskRecord, Suite]]] = defaultdict(list)
        for task, live in self._catalogue.live.items():
            if (record := self._tasks.records.get(task)) and (suite := self._catalogue.live_suite(task)):
                sources[live.source].append((record, suite))
        for source, tasks in sources.items():
            if not (source in self._prompts.live and self._prompts.live[source].pinned):
                sifta.start_if_due(source, self._prompts.live_prompts(source), tasks)

    def _prune(self) -> None:
        suites = filter(None, map(self._catalogue.live_suite, self._catalogue.live))
        spare = {example.kept for suite in suites for example in self._examples.chosen(suite)}
        seconds, size = self._settings.kept_days * 86_400, int(self._settings.kept_megabytes * 2**20)
        if deleted := prune(self._storage, seconds, size, spare):
            log.info("kept batches pruned", deleted=deleted, spared=len(spare))

    def _save(self) -> None:
        with self._saving:
            if (changes := self._store.changes) != self._saved_changes:
                self._snapshots.save(self._store.snapshot())
                self._saved_changes = changes

    def _write_histories(self) -> None:
        for task, at in self._store.removals().items() - self._erased.items():
            self._histories.delete(task)
            self._written_windows.pop(task, None)
            self._erased[task] = at
        for task, history in self._store.metric_histories().items():
            if history.closed and self._written_windows.get(task) != history.closed:
                self._histories.save(task, history)
                self._written_windows[task] = history.closed

    def _send(self, candidate: SuiteCandidate | PromptsCandidate) -> None:
        self._writer.write(self._settings.topics.candidates, candidate.key, candidate)
