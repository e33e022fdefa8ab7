"""The report's figures, read back by an XML parser."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import widest

AWKWARD = '<script>&"\x07é'


@pytest.mark.parametrize(("classes", "columns"), [(2, 2), (6, 3), (26, 3)])
def test_figures_are_well_formed_and_keep_labels_as_text(classes, columns, blobs, tmp_path):
    X, y = blobs(rows=10 * classes, classes=classes, columns=columns)
    frame = pd.DataFrame(X).add_prefix(AWKWARD).assign(label=np.char.add(AWKWARD, y.astype(str)))
    widest.train(frame, "label", model="logistic", set={"C": 1}, plots=tmp_path, quiet=True)
    figures = {path.stem: ElementTree.parse(path).getroot() for path in tmp_path.glob("*.svg")}
    assert ("boundary" if columns == 2 else "projection") in figures
    for figure in figures.values():
        shapes = {element.tag.partition("}")[2] for element in figure.iter()}
        assert shapes <= {"svg", "rect", "path", "circle", "text"}
    assert list(figures["confusion"].itertext()).count('<script>&" é1') == 2
