import pytest

from dnoc_tf.formats.sample import Sample
from dnoc_tf.outputs.tables import Csv
from dnoc_tf.text.caption import Caption


@pytest.mark.parametrize("sign", "=+-@＝＋－＠")
def test_a_cell_that_starts_like_a_formula_is_kept_as_text_and_read_back(sign):
    sheet = Csv()
    sheet.rows.append(row := sheet.row(Sample(1, f"{sign}1.jpg"), Caption("a dog", "a dog", ())))
    assert sheet.line(row) == f""""'{sign}1.jpg","a dog","","",""\r\n"""
    assert sheet.held() == [(f"{sign}1.jpg", "a dog")]
