"""Where training runs. Gin chooses one of these classes."""

import abc
import dataclasses
import importlib.metadata
import os

import gin
import tensorflow as tf

from dnoc_tf.common.errors import DnocError
from dnoc_tf.modeling.layouts import Layout, Packed, Padded

_TPU_REMEDY = (
    "On a TPU VM, install its build over this one: pip install --force-reinstall --no-deps "
    "'tensorflow-tpu==2.20.*' 'libtpu~=0.0.14' "
    "-f https://storage.googleapis.com/libtpu-tf-releases/index.html"
)


class Distribution(abc.ABC):
    @abc.abstractmethod
    def strategy(self) -> tf.distribute.Strategy:
        """Makes the strategy. It must be called before TensorFlow runs any op."""

    def layout(self) -> type[Layout]:
        """On a GPU the padded layout is the faster, because it takes cuDNN's kernel."""
        return Padded if tf.config.get_visible_devices("GPU") else Packed


@gin.configurable
class OneDevice(Distribution):
    """The first GPU, or else the CPU."""

    def strategy(self) -> tf.distribute.Strategy:
        return tf.distribute.get_strategy()


@gin.configurable
@dataclasses.dataclass
class Mirrored(Distribution):
    """Several devices of one machine; by default all its GPUs."""

    devices: list[str] | None = None

    def strategy(self) -> tf.distribute.Strategy:
        return tf.distribute.MirroredStrategy(self.devices)


@gin.configurable
class MultiWorker(Distribution):
    """Several machines, as `$TF_CONFIG` lists them. They must share records and run folder."""

    def strategy(self) -> tf.distribute.Strategy:
        if not os.environ.get("TF_CONFIG"):
            raise DnocError("MultiWorker needs the environment variable TF_CONFIG on each worker.")
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except ValueError as error:
            raise DnocError(f"TF_CONFIG is not usable: {error}") from None


@gin.configurable
@dataclasses.dataclass
class Tpu(Distribution):
    """A TPU, by name or address; "local" on a TPU VM."""

    name: str = "local"

    def strategy(self) -> tf.distribute.Strategy:
        if self.name == "local" and not any(
            importlib.metadata.distributions(name="tensorflow-tpu")
        ):
            raise DnocError(f"The installed TensorFlow is built without TPUs. {_TPU_REMEDY}")
        try:
            resolver = tf.distribute.cluster_resolver.TPUClusterResolver(self.name)
            tf.config.experimental_connect_to_cluster(resolver)
            tf.tpu.experimental.initialize_tpu_system(resolver)
        except (ValueError, RuntimeError, ImportError, tf.errors.OpError) as error:
            raise DnocError(
                f"The TPU '{self.name}' is not there ({type(error).__name__}). {_TPU_REMEDY}"
            ) from None
        return tf.distribute.TPUStrategy(resolver)

    def layout(self) -> type[Layout]:
        return Padded


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process is the one that writes files."""
    return bool(strategy.extended.should_checkpoint)


def wait_for_all(strategy: tf.distribute.Strategy) -> None:
    if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None).numpy()
