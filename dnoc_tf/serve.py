"""Keeps a captioner loaded, and answers HTTP requests with captions.

dnoc serve --port=8080 --examples=pets/
curl -F photo=@dog.jpg -F sentence=true localhost:8080/caption

It needs the extra `serve`. The page /docs describes the requests.
"""

import importlib.util
import socket

from absl import flags

from dnoc_tf.common import cli, runtime
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say

_OPTIONS = cli.captioner_flags()
_HOST = flags.DEFINE_string("host", "127.0.0.1", "The address to listen on. There is no login.")
_PORT = flags.DEFINE_integer("port", 8080, "The port to listen on, or 0 for a free one.", 0, 65535)
_MAX_UPLOAD = flags.DEFINE_integer("max_upload_mb", 32, "The largest request, in megabytes.", 1)
_QUEUE = flags.DEFINE_integer("queue", 32, "How many photos may wait. Further ones get 503.", 1)


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise DnocError(f"{error.strerror}. Give another --host or --port.") from None


def main(arguments: list[str]) -> None:
    cli.no_arguments(arguments)
    if not all(map(importlib.util.find_spec, ("fastapi", "python_multipart", "uvicorn"))):
        raise DnocError("The server needs the extra `serve`: pip install '.[serve]'.")
    if not _HOST.value:
        raise DnocError("--host is empty. For every address of this machine, give 0.0.0.0.")
    with _listening(_HOST.value, _PORT.value) as listener:
        import uvicorn
        from PIL import Image

        from dnoc_tf.serving.batcher import Batcher
        from dnoc_tf.serving.captioner import Captioner
        from dnoc_tf.serving.server import application

        runtime.be_lean()
        captioner = Captioner(**_OPTIONS.values())
        captioner.caption(Image.new("RGB", (64, 64)))  # Loads every model.
        app = application(Batcher(captioner, _QUEUE.value), _MAX_UPLOAD.value)
        host = f"[{_HOST.value}]" if ":" in _HOST.value else _HOST.value
        say(f"Listening on http://{host}:{listener.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    cli.run(main, resumes=lambda: False)
