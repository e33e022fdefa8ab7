"""The constructors and the reference that are made from the estimators' declarations."""

import dataclasses
import inspect

import pytest

import widest

MODULES = "svm", "linear_model", "neighbors", "neural_network", "tree", "ensemble"
KINDS = [getattr(widest, name) for home in MODULES for name in getattr(widest, home).__all__]


@pytest.mark.parametrize("kind", KINDS)
def test_help_describes_every_parameter_with_its_default(kind):
    lines = kind.__doc__.partition("\nParameters\n----------\n")[2].splitlines()
    heads = {line.split(" : ")[0]: line for line in lines if not line.startswith(" ")}
    parameters = inspect.signature(kind).parameters
    assert list(heads) == list(parameters)
    for name, parameter in parameters.items():
        assert parameter.annotation is not parameter.empty
        assert heads[name].endswith(f"default={parameter.default!r}".replace("'", '"'))
        assert lines[lines.index(heads[name]) + 1].strip()


@pytest.mark.parametrize("kind", KINDS)
def test_an_estimator_is_an_ordinary_class_that_holds_only_its_parameters(kind):
    estimator = kind()
    assert vars(estimator) == estimator.get_params()
    assert not dataclasses.is_dataclass(estimator) and estimator != kind()
    assert not any(hasattr(kind, name) for name in vars(estimator))
    with pytest.raises(TypeError, match=rf"{kind.__name__}\.__init__.*'colour'"):
        kind(colour="red")
