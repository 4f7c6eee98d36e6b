"""A preset or an export, loaded. `LoadedModel.results` is a photo's way from top to bottom."""

import contextlib
import dataclasses
import functools
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from dnoc_tf.common import runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.parallel import map_ahead
from dnoc_tf.formats.detections import WHOLE_PHOTO, Detection, Detections, Origin
from dnoc_tf.formats.photos import read_photo
from dnoc_tf.formats.things import ExamplePhotos, Objects
from dnoc_tf.modeling.choosing import Outputs
from dnoc_tf.selection.select import sure_or_required
from dnoc_tf.serving import old_graphs, stored, tracing
from dnoc_tf.serving.export_info import THINGS_FILE, ExportInfo
from dnoc_tf.serving.lexicon import Lexicon, labels_in
from dnoc_tf.serving.request import ImageInput, Request
from dnoc_tf.text.caption import Caption, Result, as_sentence, captions_from, with_prefix
from dnoc_tf.text.placeholders import PL
from dnoc_tf.vision.recognisers.queries import Queries
from dnoc_tf.vision.scene import Scene, batched
from dnoc_tf.vision.scene_builder import SceneBuilder
from dnoc_tf.vision.vision import Vision, VisionGraphs, as_arrays

Detect = Callable[[np.ndarray], Detections]
_LISTS_KEPT = 8


class LoadedModel:
    """Loads each part when it is first needed. Several threads may use it.

    Args:
      name: What `Result.model` says.
      examples: What to know by sight, in place of what the export was made with.
      detect: A caller's detector, for photos that come without detections.
    """

    def __init__(
        self,
        name: str,
        folder: str,
        examples: ExamplePhotos | None = None,
        detect: Detect | None = None,
    ) -> None:
        self.name, self.info = name, ExportInfo.read(folder)
        self._folder, self._examples, self._detect = folder, examples, detect
        self._queries = Queries.read(f"{folder}/{THINGS_FILE}")
        self._seeing, self._writing = threading.Lock(), threading.Lock()
        self._builders = functools.lru_cache(_LISTS_KEPT)(self._new_builder)
        self._module = stored.load_module(folder) if stored.is_saved_model(folder) else None
        self._is_old_graph = self._module is not None and self.info.version < 4

    def results(self, images: Sequence[ImageInput], request: Request) -> list[Result]:
        """A fault in one image is that image's result. A fault in the model is raised."""
        has_photos = any(image.photo is not None for image in images)
        builder = self.scene_builder(request) if has_photos else SceneBuilder()
        lexicon = self.lexicon(request)

        # See: each photo becomes a scene, several at once.
        results: dict[int, Result] = {}
        scenes, empty = {}, {}
        for place, seen in enumerate(map_ahead(lambda x: self.see(x, builder, lexicon), images)):
            try:
                scenes[place], empty[place] = seen.result()
            except DnocError as error:
                results[place] = Result(None, error, {}, self.name)

        # Select, write and choose: one graph, `Writer.describe`, for the whole batch.
        batches = self.describe([*scenes.values()], lexicon, [*empty.values()]) if scenes else ()
        written = [row for outputs in batches for row in _rows(outputs, lexicon)]

        # Finish: warnings, and the form that the caller wants.
        for place, (caption, offered, missing) in zip(scenes, written, strict=True):
            has_photo = bool(scenes[place].feature.size)
            doubts = self._doubts(caption, has_photo, bool(offered), empty[place], request)
            caption = caption if has_photo or offered else Caption("", "")
            caption = dataclasses.replace(caption, warnings=(*missing.values(), *doubts))
            caption = as_sentence(caption) if request.sentence else caption
            results[place] = Result(with_prefix(caption, request.prefix), None, missing, self.name)
        return [results[place] for place in range(len(images))]

    def lexicon(self, request: Request) -> Lexicon:
        objects = self._queries.objects if request.objects is None else request.objects
        return Lexicon(request, self.info, objects)

    def see(self, image: ImageInput, builder: SceneBuilder, lexicon: Lexicon) -> tuple[Scene, bool]:
        """An image's scene, and whether the caller's detections called its photo empty."""
        (photo, rows), subject = image, lexicon.request.subject
        if photo is None and rows is None:
            raise DnocError("Nothing to caption: give a photo, detections or both.")
        self.info.check_input(photo is not None, rows is not None or bool(self._detect or subject))
        pixels, given = None if photo is None else read_photo(photo), None
        if rows is not None:
            given = Detections.of(rows).of_caller(Origin.DETECTIONS)
        elif pixels is not None and self._detect:
            given = self._detect(pixels).of_caller(Origin.DETECTOR)
        if subject:
            sources = [Origin.DETECTIONS, *(given.sources if given else ())]
            given = Detections.of([Detection(subject, WHOLE_PHOTO), *(given or ())])
            given = given.of_caller(Origin.DETECTIONS).replace(sources=np.array(sources, object))
        if given is not None:
            given = lexicon.labelled(given)
            given = given if pixels is None else _sure_or_required(given, lexicon)
            self.info.check_labels(given.labels)
        scene = builder.see(pixels, given, {key for m in lexicon.meanings.values() for key in m})
        found = lexicon.labelled(scene.detections, ~scene.detections.binding)
        found = lexicon.with_kinds(lexicon.as_printed(found)) if self.info.reads_grid else found
        return scene.with_detections(found), pixels is not None and given is not None and not given

    def describe(
        self, scenes: Sequence[Scene], lexicon: Lexicon, empty: Sequence[bool] = (False,)
    ) -> list[Outputs]:
        """The graph's outputs, as one batch. An older export's may come as several."""
        graph = self._graph()
        request = lexicon.tensors(labels_in(*(s.detections for s in scenes)), empty).converted()
        if self._is_old_graph:
            confidence = stored.read_confidence(self._folder, self.info)
            return old_graphs.describe(graph, scenes, request, self.info.max_mentions, confidence)
        return [graph(batched(scenes, graph.input_signature[0]), request._asdict())]

    def _doubts(
        self, caption: Caption, has_photo: bool, has_objects: bool, is_empty: bool, request: Request
    ) -> list[str]:
        if has_objects:
            return []
        if not has_photo:
            return ["no photo was seen and no object is sure enough, so no caption."]
        if not self.info.open_vocabulary:
            unfilled = "nothing was detected, so the paper's recipe cannot name what it speaks of."
            return [unfilled] * (PL in caption.template)
        if is_empty and "allowed" in self.info.options:
            return ["no given detection is sure enough, so only the setting is described."]
        if request.only_listed:
            return ["nothing listed was found, so only the setting is described."]
        return ["no object is sure enough, so its caption is only a guess."] * (
            not self.info.reads_grid
        )

    def scene_builder(self, request: Request) -> SceneBuilder:
        """What sees photos. It recognises the request's `objects`, or else the export's own."""
        if not self.info.reads_photos:
            return SceneBuilder()
        with self._seeing:
            return self._builders(json.dumps(request.objects), request.min_score)

    def _new_builder(self, objects_json: str, min_score: float) -> SceneBuilder:
        info, graphs = self.info, self._vision_graphs
        if not info.recognises:
            return SceneBuilder(graphs)
        is_first = not self._builders.cache_info().currsize  # One list need not keep the tower.
        vectors = functools.partial(
            stored.vectors_of, info, encoder=None if is_first else self._encoder
        )
        objects: Objects | None = json.loads(objects_json)
        queries = self._queries_with_examples.with_objects(objects, vectors)
        calibration = stored.read_calibration(self._folder)
        return SceneBuilder(
            graphs, queries.recognition(graphs, vectors, info.labels, calibration, min_score)
        )

    def _graph(self) -> Any:
        """`Writer.describe`, as `tracing.module_of` wraps it."""
        with self._writing:
            self._module = self._module or tracing.traced(self._folder, self.info)
            return self._module.describe

    def _prepare_graph(self) -> None:
        with contextlib.suppress(DnocError):  # `describe` raises it again.
            self._graph()

    @functools.cached_property
    def _vision_graphs(self) -> VisionGraphs:
        if self.info.holds_vision:
            held = {name: getattr(self._module, name, None) for name in VisionGraphs.EXPORTED}
            return VisionGraphs(**held, read_text=stored.text_reader_of(self.info))
        vision = stored.vision_of(self.info)
        if vision.encoder and vision.grid_encoder:  # The other presets keep their captions.
            fastest = runtime.fastest_precision()
            vision.encoder.default_precision = vision.grid_encoder.default_precision = fastest
        threading.Thread(target=self._prepare_graph).start()  # On another core, meanwhile.
        return vision.graphs()

    @functools.cached_property
    def _queries_with_examples(self) -> Queries:
        return self._queries.with_examples(self._examples, self._vision_graphs)

    @functools.cached_property
    def _encoder(self) -> Any:
        """For lists that change from call to call. It keeps its text tower once that is loaded."""
        if encoder := Vision.from_config(self.info.vision_config or {}).encoder:
            encoder.text_encoder = functools.cache(encoder.text_encoder)
        return encoder


def _sure_or_required(given: Detections, lexicon: Lexicon) -> Detections:
    """`select`'s first step, for one image's NumPy rows."""
    batch = given.map(lambda c: tf.constant(c[None], tf.string if c.dtype == object else None))
    kept = sure_or_required(batch, lexicon.tensors(labels_in(given)).converted())[0].map(
        lambda column: column[0]
    )
    return as_arrays(Scene(tf.zeros(0), kept)).detections


def _rows(
    outputs: Outputs, lexicon: Lexicon
) -> Iterator[tuple[Caption, list[str], dict[str, str]]]:
    """Each image's caption, the labels that it could have named, and its `Result.missing`."""
    columns = captions_from(outputs), outputs["offered"].numpy(), outputs["unmet"].numpy()
    for caption, labels, unmet in zip(*columns, strict=True):
        offered = list(dict.fromkeys(label.decode() for label in labels if label))
        cause = f"since it was not detected (found: {', '.join(offered) or 'nothing'})."
        names = (name for name, lacks in zip(lexicon.meanings, unmet, strict=True) if lacks)
        yield caption, offered, {name: f"'{name}' cannot be mentioned, {cause}" for name in names}
