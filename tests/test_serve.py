"""`dnoc serve` as a real process, on loopback, with the model of the drawn scenes."""

import json
import queue
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from dnoc_tf.serving.batcher import Batcher
from tests.commands import Running, dnoc, refusal

QUEUE = 20


@pytest.fixture(scope="module")
def client(plus_export):
    flags = f"--model={plus_export}", "--port=0", "--max_upload_mb=1", f"--queue={QUEUE}"
    server = Running("serve", *flags)
    server.wait_until(lambda: "Listening" in server.said())
    (address,) = re.findall(r"http://127\.0\.0\.1:\d+", server.said())
    with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        yield client
    assert "Traceback" not in server.stop(signal.SIGTERM).err


@pytest.fixture(scope="module")
def photos(demo):
    return sorted(demo.glob("scenes/val/*.png"))[:QUEUE]


def post(client, photo, **fields):
    return client.post("/caption", files={"photo": (photo.name, photo.read_bytes())}, data=fields)


def test_twenty_clients_at_once_get_the_commands_rows(client, photos, plus_export, tmp_path):
    dnoc("caption", f"--model={plus_export}", f"--output={tmp_path}/rows.jsonl", *photos)
    rows = list(map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines()))

    def ask(number):
        return post(client, photos[number], **({"prefix": f"n{number}"} if number % 3 else {}))

    with ThreadPoolExecutor(QUEUE) as pool:
        answers = [answer.json() for answer in pool.map(ask, range(QUEUE))]
    assert len({row["caption"] for row in rows}) > 3
    for number, (answer, row) in enumerate(zip(answers, rows, strict=True)):
        assert answer.keys() == row.keys() and answer["file_name"] == row["file_name"]
        assert answer["caption"] == f"n{number} " * bool(number % 3) + row["caption"]


def test_a_bad_request_gets_its_cause_and_the_next_one_works(client, photos):
    good, large = photos[0].read_bytes(), b"x" * (2 << 20)
    start = b'--b\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    for status, cause, request in [
        (400, "not a JPEG", {"files": {"photo": b"junk"}}),
        (400, "damaged", {"files": {"photo": good[: len(good) // 2]}}),
        (400, "--detail needs", {"files": {"photo": good}, "data": {"detail": "true"}}),
        (413, "1 MB", {"files": {"photo": large}}),
        (413, "1 MB", {"content": iter([start, large]), "headers": form}),
        (422, "photo", {"data": {"photo": str(photos[0])}}),
        (422, "photo", {"json": {}}),
        (422, "sentence", {"files": {"photo": good}, "data": {"sentence": "maybe"}}),
        (422, "objects", {"files": {"photo": good}, "data": {"objects": "a.txt"}}),
    ]:
        answer = client.post("/caption", **request)
        assert answer.status_code == status and cause in answer.json()["detail"]
        assert post(client, photos[0]).json()["caption"]


def test_a_field_is_not_read_as_a_path(client, photos, tmp_path):
    plain = post(client, photos[0]).json()["caption"]
    (words := tmp_path / "words.txt").write_text(word := plain.split()[-1])
    assert word not in post(client, photos[0], exclude=word).json()["caption"].split()
    assert post(client, photos[0], exclude=str(words)).json()["caption"] == plain


def test_a_full_queue_is_refused_with_503(client, photos):
    with ThreadPoolExecutor(3 * QUEUE) as pool:  # With a prefix each, no two share a batch.
        answers = list(pool.map(lambda n: post(client, photos[0], prefix=str(n)), range(6 * QUEUE)))
    assert {answer.status_code for answer in answers} == {200, 503}
    assert all("queue is full" in a.text for a in answers if a.status_code == 503)
    assert post(client, photos[0]).status_code == 200


def test_it_describes_itself_and_a_second_server_names_the_taken_port(client):
    assert client.get("/health").json()["status"] == "ok" and client.get("/docs").is_success
    assert set(client.get("/openapi.json").json()["paths"]) == {"/health", "/caption"}
    assert "Give another --host or --port" in refusal("serve", f"--port={client.base_url.port}")


def test_photos_that_wait_with_the_same_options_share_a_batch_and_a_failure_ends_only_its_own():
    batches, started, go_on = [], threading.Event(), threading.Event()

    class Slow:
        def stream(self, photos, **options):
            if photos:
                batches.append(photos)
                started.set()
                go_on.wait()
            return [1 / photo for photo in photos]

    batcher = Batcher(Slow(), capacity=3)
    first = batcher.submit(0, {})
    started.wait()
    later = [batcher.submit(n, {"detail": n == 2}) for n in (1, 2, 4)]
    with pytest.raises(queue.Full):
        batcher.submit(5, {})
    go_on.set()
    assert [future.result(60) for future in later] == [1, 0.5, 0.25]
    assert isinstance(first.exception(), ZeroDivisionError) and batches == [[0], [1, 4], [2]]
