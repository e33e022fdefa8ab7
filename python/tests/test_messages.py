"""Messages name Python's keywords, and not the command's flags."""

import pandas as pd
import pytest

import widest


def test_an_error_names_the_keyword_and_keeps_quoted_text():
    data = {"x": [1.5, 2.5, 3.5], "my --target here": ["a", "a", "a"]}
    with pytest.raises(ValueError, match=r"column 'my --target here', .* column with target=$"):
        widest.train(data)


def test_a_value_after_a_flag_becomes_text():
    data = {"day": ["01/02/2024", "03/04/2024"] * 10, "y": ["a", "b"] * 10}
    with pytest.raises(ValueError, match=r'with date_order="dmy" or date_order="mdy"$'):
        widest.train(data)


def test_a_warning_names_the_keyword():
    data = {"size": pd.array(["10", "20", "30"] * 20, dtype="string"), "y": ["a", "b"] * 30}
    model = widest.train(pd.DataFrame(data), model="logistic", evaluate="none", quiet=True)
    assert any(warning.endswith("with numeric= or categorical=") for warning in model.warnings)
