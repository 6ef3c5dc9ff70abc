"""From settings and a data folder to a log, an embedder and models."""

from dataclasses import replace
from functools import cache

from turnlog.language.rules import RulesExtractor
from turnlog.language.summaries import ExtractiveWriter
from turnlog.log.contract import Log
from turnlog.log.sqlite import SqliteLog
from turnlog.migrations.record_store import clear_free_space
from turnlog.node import plugins
from turnlog.node.folder import SHARDED, Folder
from turnlog.projections.vectors.embedder import load_embedder
from turnlog.projections.vectors.openai_embedder import PREFIX, OpenAIEmbedder
from turnlog.projections.vectors.reranker import load_reranker
from turnlog.schemas.codec import Entry, decode, entry_of
from turnlog.schemas.embedding import Embedder, Embedding
from turnlog.schemas.errors import InvalidInputError, TurnlogError
from turnlog.schemas.events import Control, KeyCreated, KeyRevoked
from turnlog.schemas.extraction import Extractor
from turnlog.schemas.hooks import Reranker
from turnlog.schemas.settings import DEFAULT_EMBEDDER, Settings, is_import_path
from turnlog.streams.extractors.joined import JoinedExtractor
from turnlog.streams.worker import Models

_REMEMBERED = ("kafka", "kafka_prefix", "kafka_partitions")
_load = cache(load_embedder)
_load_reranker = cache(load_reranker)


def with_remembered(settings: Settings, folder: Folder) -> Settings:
    """A folder that mirrors Kafka knows where, so that later commands need not say."""
    manifest = folder.manifest()
    unset = [name for name in _REMEMBERED if name not in settings.model_fields_set]
    remembered = {name: getattr(manifest, name) for name in unset if manifest.kafka}
    return settings.model_copy(update=remembered)


def open_log(settings: Settings, folder: Folder) -> Log:
    clear_free_space(folder.log)
    if settings.kafka is None:
        return SqliteLog(folder.log)
    from turnlog.log.kafka.log import KafkaLog
    from turnlog.migrations import whole_log

    keys = _keys_of_unused_log(folder) if folder.log.exists() else []
    log = KafkaLog(settings, folder.control)
    try:
        whole_log.discard(folder.path, log)
        log.append(keys)
        folder.remember(format=SHARDED, **{name: getattr(settings, name) for name in _REMEMBERED})
    except BaseException:
        log.close()
        raise
    folder.log.unlink(missing_ok=True)
    return log


def _keys_of_unused_log(folder: Folder) -> list[Entry]:
    """Making a key before the first `serve --kafka` leaves an embedded log with nothing else."""
    embedded, keys = SqliteLog(folder.log), []
    try:
        for record in embedded.scan():
            event = decode(record).event
            if not isinstance(event, Control):
                raise InvalidInputError(
                    f"{folder.path} holds an embedded log. To move it to Kafka, run "
                    "`turnlog export log FILE`, then "
                    "`turnlog restore FILE --kafka ...` with another --data folder"
                )
            if isinstance(event, KeyCreated | KeyRevoked):
                keys.append(entry_of(record))
    finally:
        embedded.close()
    return keys


def embedder_of(embedder: str | Embedder, settings: Settings) -> Embedder:
    """Only the node's own setting may name a module: no request can, and no data folder."""
    if not isinstance(embedder, str):
        return embedder
    if embedder.startswith(PREFIX):
        return OpenAIEmbedder(embedder, settings)
    if not is_import_path(embedder):
        return _load(embedder)
    if embedder != settings.embedder:
        raise InvalidInputError(
            "an embedder given as module:name is loaded only from the node's own settings: "
            "start it with --embedder, or set TURNLOG_EMBEDDER"
        )
    custom: Embedder = plugins.load("embedder", embedder)
    return custom


def embedding_of(embedder: str | Embedder, settings: Settings) -> Embedding:
    if embedder == "none":
        return Embedding("none", 0, None)
    model = embedder_of(embedder, settings)
    return Embedding(model.name, model.dimensions, lambda: model)


def choose_embeddings(
    asked: str | Embedder | None, folder: Folder, settings: Settings, *, needed: bool
) -> tuple[Embedding, Embedding | None]:
    """The one that the folder's vectors come from, and the one to change to, if another is asked
    for. Unless `needed`, nothing changes, and a model loads only when it is used."""
    manifest = folder.manifest()
    if (stored := manifest.embedder) is None:
        if not needed:
            return Embedding("none", 0, None), None
        embedding = embedding_of(asked or DEFAULT_EMBEDDER, settings)
        folder.remember(embedder=embedding.name, dimensions=embedding.dimensions)
        return embedding, None
    if isinstance(asked, str) and is_import_path(asked):
        asked = embedder_of(asked, settings)
    name, unused = getattr(asked, "name", asked), Embedding(stored, manifest.dimensions, None)
    if (name or stored) == "none":
        return unused, None
    if name in (None, stored):
        load = cache(lambda: embedder_of(asked or stored, settings))
        # A server need not be up for the folder to open.
        if needed and not stored.startswith(PREFIX):
            return embedding_of(load(), settings), None
        return replace(unused, load=load), None
    coming = embedding_of(asked or stored, settings) if needed else None
    try:
        return unused if stored == "none" else embedding_of(stored, settings), coming
    except TurnlogError:
        return unused, coming  # it was an object, or is gone: words serve until the change


def reranker_of(settings: Settings) -> Reranker | None:
    if (name := settings.reranker) is None:
        return None
    return plugins.load("reranker", name) if is_import_path(name) else _load_reranker(name)


def models_of(extractor: str | Extractor, settings: Settings) -> Models:
    if not isinstance(extractor, str):
        if not callable(getattr(extractor, "extract", None)):
            raise InvalidInputError('extractor must be a name, such as "rules", or have `extract`')
        return Models(extractor, ExtractiveWriter())
    if extractor == "rules":
        return Models(RulesExtractor(), ExtractiveWriter())
    if is_import_path(extractor):
        return Models(plugins.load("extractor", extractor), ExtractiveWriter())
    from turnlog.streams.extractors.llm import Claude, OpenAI

    model = Claude(settings) if extractor.endswith("claude") else OpenAI(settings)
    joined = extractor.startswith("rules+")
    return Models(JoinedExtractor(RulesExtractor(), model) if joined else model, model)
