import numpy as np
import pytest
from autograd import grad
from autograd.test_util import check_grads

from hazardlang.targets.autograd import special

COLUMN, ROW = np.array([[0.3], [1.4]]), np.array([-0.7, 0.2, 0.9])


@pytest.mark.parametrize(
    ("name", "args"),
    [
        *((name, [ROW]) for name in ["expit", "Phi", "log_Phi", "log_event"]),
        ("lgamma", [COLUMN]),
        ("log1mexp", [-COLUMN]),
        ("expm1_over", [COLUMN, ROW]),
        ("log1p_over", [0.5, ROW]),
        ("loggamma_log_sf", [ROW, COLUMN]),
        ("logf_log_pdf", [ROW, 0.4, COLUMN]),
    ],
)
def test_two_derivatives_match_finite_differences(name, args):
    check_grads(lambda given: getattr(special, name)(*given), modes=["rev"], order=2)(args)


def test_a_branch_that_is_broadcast_gets_its_whole_gradient():
    assert grad(lambda x: special.ifelse(ROW > 0, x**2, 5 * x).sum())(3.0) == 2 * 6 + 5


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(special, "zeta")
