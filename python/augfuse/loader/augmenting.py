"""The third stage: decodes and augments a piece of a batch, and names the samples that fail.

DALI loses all that it was given, and the pipeline with it, to one image that does not decode. So
after a failure each sample is tried alone.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from augfuse import formats
from augfuse.loader.columns import Columns
from augfuse.loader.graph import Graph, Outputs, Route
from augfuse.loader.pipelines import Pipelines
from augfuse.loader.reading import PIECE_BYTES, Piece, Reader
from augfuse.loader.samples import BadSample, Sample


@dataclass
class Augmented:
    piece: Piece  # with a `BadSample` for each that failed
    parts: list[tuple[Sequence[int], Outputs]]  # of the others: some of its rows, and their outputs


def _cause(error: Exception) -> str:
    """DALI's message without the frames around it."""
    text = str(error).rpartition("encountered:")[2].partition("Current pipeline object")[0]
    text = text.partition("C++ context")[0].partition("Stacktrace")[0]
    return " ".join(text.split())


def _why_undecodable(sample: Sample, cause: str) -> str:
    """DALI fails alike on damage and on what it lacks, so the format's library tells which."""
    try:
        for picture in sample.images.values():
            for data in () if picture.is_decoded else picture.image:
                formats.decode(data)
    except ValueError as error:
        return str(error)
    return f"it cannot be decoded by DALI ({cause})"


def _without_files(piece: Piece) -> Piece:
    """They need not wait for the rest of the step."""
    if isinstance(piece.samples, Columns):
        return replace(piece, samples=replace(piece.samples, files=[b""] * len(piece.rows)))
    if piece.is_whole_step:
        return piece
    samples = [replace(x, images={}) if isinstance(x, Sample) else x for x in piece.samples]
    return replace(piece, samples=samples)


class Augmenter:
    def __init__(self, graph: Graph, reader: Reader, pipelines: Pipelines) -> None:
        self._graph, self._reader, self._pipelines = graph, reader, pipelines
        self._undecodable: dict[int, BadSample] = {}

    def run(self, piece: Piece, epoch: int) -> Augmented:
        if isinstance(piece.samples, Columns) and self._fit(piece.samples, piece.rows.ids.tolist()):
            with contextlib.suppress(RuntimeError, ValueError):  # to be found below
                outputs = self._pipelines.run((False,), piece.rows, piece.samples, epoch)
                return Augmented(_without_files(piece), [(range(len(piece.rows)), outputs)])

        samples = list(map(self._conformed, piece.rows.ids.tolist(), piece.samples))
        piece = replace(piece, samples=samples)
        parts: list[tuple[Sequence[int], Outputs]] = []
        for route, rows in self._groups(piece):
            try:
                parts.append((rows, self._outputs(piece, route, rows, epoch)))
            except (RuntimeError, ValueError):
                alone = {row: self._try(piece, route, row, epoch) for row in rows}
                if not any(isinstance(outcome, BadSample) for outcome in alone.values()):
                    raise  # the fault is no sample's
                for row, outcome in alone.items():
                    if isinstance(outcome, BadSample):
                        samples[row] = outcome
                    else:
                        parts.append(([row], outcome))
        return Augmented(_without_files(piece), parts)

    def _fit(self, samples: Columns, ids: list[int]) -> bool:
        """Whether they can go through the pipeline together, just as they are."""
        return (
            self._conformed(ids[0], samples[0]) == samples[0]
            and self._undecodable.keys().isdisjoint(ids)
            and 3 * samples.sizes.prod(1, np.int64).sum() <= 2 * PIECE_BYTES
        )

    def _conformed(self, index: int, sample: Sample | BadSample) -> Sample | BadSample:
        if isinstance(sample, BadSample):
            return sample
        try:
            return self._undecodable.get(index) or self._graph.schema.conform(sample)
        except ValueError as error:
            return self._reader.bad(index, error)

    def _groups(self, piece: Piece) -> Iterator[tuple[Route, list[int]]]:
        """The good rows, by the pipeline that they need, and no more at once than fit in memory."""
        groups: dict[Route, list[int]] = {}
        total = 0
        for row, sample in enumerate(piece.samples):
            if isinstance(sample, Sample):
                if total > 2 * PIECE_BYTES:
                    yield from groups.items()
                    groups, total = {}, 0
                route = tuple([picture.is_decoded for picture in sample.images.values()])
                groups.setdefault(route, []).append(row)
                total += sample.decoded_bytes
        yield from groups.items()

    def _outputs(self, piece: Piece, route: Route, rows: list[int], epoch: int) -> Outputs:
        samples: list[Sample] = [piece.samples[row] for row in rows]  # type: ignore[misc]
        return self._pipelines.run(route, piece.rows[rows], samples, epoch)

    def _try(self, piece: Piece, route: Route, row: int, epoch: int) -> Outputs | BadSample:
        """Runs one sample alone."""
        try:
            return self._outputs(piece, route, [row], epoch)
        except (RuntimeError, ValueError) as error:
            index, cause, sample = int(piece.rows.ids[row]), _cause(error), piece.samples[row]
            is_in_decoder = "decoders." in str(error).partition("which")[0]
        assert isinstance(sample, Sample)
        fault = self._reader.bad(index, _why_undecodable(sample, cause) if is_in_decoder else cause)
        # Another crop may miss the damage, and a resumed run must find what this one would have.
        if is_in_decoder and self._reader.is_fixed and not self._graph.decodes_regions(route):
            self._undecodable[index] = fault
        return fault
