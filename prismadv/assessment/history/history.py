"""A task's batches so far, in a document of bounded size."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from os import PathLike
from typing import Literal, NamedTuple, Self

from pydantic import AwareDatetime, Field

from prismadv.assessment.history.forecast import DAY, usual_step
from prismadv.assessment.history.measures import MEASURES, Drift, Key, Sighting, drift_of, sightings
from prismadv.assessment.history.presence import Presence
from prismadv.assessment.history.suspicions import Standing
from prismadv.assessment.history.tracks import VALUES_KEPT, VOLUMES_KEPT, Judged, Track
from prismadv.documents import Document, load_document, write_whole
from prismadv.errors import InputError
from prismadv.suites.summary import BatchSummary

MAX_HISTORY_BYTES = 16 * 2**20
_SUSPICIONS_KEPT = 200
_DRIFTS_KEPT = 50
# A longer silence is skipped, so that a wrong clock costs little.
_EMPTY_WINDOWS = 200
_ROOT_CAUSES = ("vanished_field", "unit", "new_category", "vanished_category")


class Point(NamedTuple):
    at: datetime
    value: float
    low: float | None
    high: float | None
    flagged: bool


class Series(NamedTuple):
    measure: str
    field: str
    title: str
    points: list[Point]


class History(Document):
    format: Literal[1] = 1
    window_seconds: int | None = Field(None, ge=1, description="Batches are pooled. Unset, each is a window.")
    budget: float = Field(0.01, ge=1e-6, le=0.5, description="The share of ordinary windows that may be flagged.")
    batches: int = 0
    newest: AwareDatetime | None = Field(None, description="The time of the newest batch.")
    closed: int = Field(0, description="How many windows were finished.")
    times: tuple[float, ...] = Field((), max_length=VOLUMES_KEPT, description="Of the windows, in Unix seconds.")
    filled: tuple[float, ...] = Field((), max_length=VALUES_KEPT, description="Of those whose fields were seen.")
    pending: BatchSummary | None = Field(None, description="The window that is not finished.")
    pending_failed: bool = False
    tracks: tuple[Track, ...] = ()
    fields: dict[str, Presence] = Field({}, description="By the field's path.")
    suspicions: dict[str, Standing] = Field({}, description="By the constraint's id.")
    latest: tuple[Drift, ...] = Field((), description="The drift of the windows that were finished last.")

    def add(self, summary: BatchSummary, failed: bool | None = None) -> Self:
        """`failed` is the task's outcome, if it is known. A late batch joins the window that is open."""
        at = self._time_of(summary)
        history = self.advance(datetime.fromtimestamp(at, UTC))._counted(summary, failed)
        if self.window_seconds is None:
            return history._finished(summary, at, bool(failed))
        pending = history.pending or _empty(at - at % self.window_seconds)
        changes = {"pending": pending.pooled(summary), "pending_failed": history.pending_failed or bool(failed)}
        return history.model_copy(update=changes)

    def advance(self, now: datetime) -> Self:
        """Finishes the windows that end by then, those without a batch too."""
        if self.window_seconds is None or self.pending is None:
            return self
        length, start = self.window_seconds, self._time_of(self.pending)
        if (due := int((now.timestamp() - start) // length)) < 1:
            return self
        history = self._finished(self.pending, start, self.pending_failed)
        drifts = history.latest
        for at in (start + place * length for place in range(1, min(due, _EMPTY_WINDOWS))):
            history = history._finished(_empty(at), at, failed=False)
            drifts += history.latest
        latest = tuple({(drift.kind, drift.field): drift for drift in drifts}.values())[:_DRIFTS_KEPT]
        pending = _empty(start + due * length)
        return history.model_copy(update={"pending": pending, "pending_failed": False, "latest": latest})

    def told(self, summary: BatchSummary, failed: bool) -> Self:
        """The outcome of a batch that was added without one. Tell it once."""
        told = {
            name: self.suspicions[name].told(summary.name, tally, failed)
            for name, tally in summary.suspicions.items()
            if name in self.suspicions
        }
        return self.model_copy(update={"suspicions": self.suspicions | told})

    def drift(self, summary: BatchSummary) -> list[Drift]:
        """Where batches are pooled, one of them says nothing of the volume."""
        _, drifts, _ = self._judge(summary, self._time_of(summary))
        return [drift for drift in drifts if drift.kind != "volume" or self.window_seconds is None]

    def series(self) -> list[Series]:
        """The latest windows of each measure. The volume comes first, and its field is empty."""
        return [Series(one.measure, one.field, one.key.title, list(self._points(one))[::-1]) for one in self.tracks]

    def _points(self, track: Track) -> Iterator[Point]:
        restore, times = MEASURES[track.measure].restore, self._times_of(track)
        for time, value, bounds in zip(times[::-1], track.values[::-1], track.ranges[::-1], strict=False):
            if value is not None:
                low, high = map(restore, bounds) if bounds else (None, None)
                at, shown = datetime.fromtimestamp(time, UTC), float(f"{restore(value):.6g}")
                yield Point(at, shown, low, high, track.is_flagged(value, bounds))

    def _times_of(self, track: Track) -> tuple[float, ...]:
        return self.times if track.measure == "rows" else self.filled

    def _time_of(self, summary: BatchSummary) -> float:
        if summary.at is not None:
            return summary.at.timestamp()
        if self.window_seconds is not None:
            raise InputError("a batch needs a time to be pooled into a window")
        return self.times[-1] + DAY if self.times else 0.0

    def _counted(self, summary: BatchSummary, failed: bool | None) -> Self:
        counted = {
            name: self.suspicions.get(name, Standing()).after(summary.name, tally, self.closed, failed)
            for name, tally in summary.suspicions.items()
        }
        # Those of earlier versions stay while there is room, for a rollback.
        kept = [*counted.items(), *(entry for entry in self.suspicions.items() if entry[0] not in counted)]
        newest = max(filter(None, (self.newest, summary.at)), default=None)
        return self.model_copy(
            update={"suspicions": dict(kept[:_SUSPICIONS_KEPT]), "batches": self.batches + 1, "newest": newest}
        )

    def _judge(self, window: BatchSummary, at: float) -> tuple[dict[Key, Judged], list[Drift], float]:
        """Each measure, the drift, and the chance of a false alarm that each test was given."""
        presences = {name: self.fields.get(name, Presence()) for name in window.fields}
        seen = [Sighting(Key("rows"), math.log1p(window.rows))]
        for name, field in window.fields.items():
            seen += sightings(name, field, presences[name].followed)
        # Each field's presence and categories are one more test.
        chance = self.budget / (sum(MEASURES[entry.key.measure].weight for entry in seen) + len(presences))
        drifts = [d for name, p in presences.items() for d in p.drift(name, window.fields[name], chance, self.budget)]
        tracks, step = {track.key: track for track in self.tracks}, self.window_seconds or usual_step(self.times)
        values = {}
        for entry in seen:
            track = tracks.get(entry.key) or Track(**entry.key._asdict())
            judged = track.judge(entry, self._times_of(track), at, step, chance * MEASURES[track.measure].weight)
            if judged.bounds and track.is_flagged(entry.value, judged.bounds):
                drifts.append(drift_of(entry.key, entry.value, judged.centre, *judged.bounds))
            values[entry.key] = judged
        return values, _without_echoes(drifts), chance

    def _finished(self, window: BatchSummary, at: float, failed: bool) -> Self:
        values, drifts, chance = self._judge(window, at)
        # The first of pooled windows began before the first batch that was seen.
        is_partial = self.window_seconds is not None and not self.closed
        drifted = {drift.field for drift in drifts}
        tracks = []
        known = {track.key: track for track in self.tracks}
        for key, track in (known | {key: Track(**key._asdict()) for key in values if key not in known}).items():
            if key.measure != "rows" and not window.fields:
                tracks.append(track)
            elif key.measure == "rows" or key.field in window.fields:
                trusted = not is_partial if key.measure == "rows" else not (failed or key.field in drifted)
                tracks.append(track.extended(values.get(key), trusted))
        fields = {name: self.fields.get(name, Presence()).after(field, chance) for name, field in window.fields.items()}
        return self.model_copy(
            update={
                "closed": self.closed + 1,
                "times": (*self.times, at)[-VOLUMES_KEPT:],
                "filled": (*self.filled, at)[-VALUES_KEPT:] if window.fields else self.filled,
                "tracks": tuple(track for track in tracks if track.values.count(None) < len(track.values)),
                "fields": fields if window.fields else self.fields,
                "latest": tuple(drifts[:_DRIFTS_KEPT]),
            }
        )


def load_history(path: str | PathLike[str]) -> History:
    return load_document(History, path, "history", MAX_HISTORY_BYTES)


def save_history(history: History, path: str | PathLike[str]) -> None:
    """A write that fails leaves the earlier file whole."""
    content = history.model_dump_json(exclude_defaults=True).removeprefix("{")
    write_whole(path, f'{{"format":{history.format}{"," * (content != "}")}{content}\n'.encode())


def _empty(at: float) -> BatchSummary:
    return BatchSummary(at=datetime.fromtimestamp(at, UTC), rows=0)


def _without_echoes(drifts: list[Drift]) -> list[Drift]:
    """One of a kind for each field, and only the cause where that is plain."""
    explained = {drift.field for drift in drifts if drift.kind in _ROOT_CAUSES}
    vanished = {drift.field for drift in drifts if drift.kind == "vanished_field"}
    echoes = {("distribution", field) for field in explained} | {("gaps", field) for field in vanished}
    first = {(drift.kind, drift.field): drift for drift in reversed(drifts)}
    return [drift for key, drift in reversed(first.items()) if key not in echoes]
