import pytest

from mlecli.reading import batch
from mlecli.reading.delimited import opening, pieces
from mlecli.reading.sources import frames


@pytest.fixture(params=["whole", "in pieces"])
def cut(request, monkeypatch):
    """Run a test on a file that fits in the head, and again on one cut as a large file is."""
    if request.param == "in pieces":
        monkeypatch.setattr(pieces, "HEAD_BYTES", 16)
        monkeypatch.setattr(pieces, "PIECE_BYTES", 64)
        monkeypatch.setattr(opening, "BYTES_A_COLUMN", 1)
        monkeypatch.setattr(batch, "SAMPLE_CELLS", 30)
        monkeypatch.setattr(frames, "CELLS_A_BATCH", 1)
        monkeypatch.setattr(frames, "FEWEST_ROWS", 7)


@pytest.fixture
def save(tmp_path, cut):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
