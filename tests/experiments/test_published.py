"""The published figures, reached by the experiments' own protocols."""

import pytest

from experiments import zafar_impact as impact
from experiments import zafar_mistreatment as mistreatment


@pytest.mark.parametrize("angle", impact.ANGLES)
def test_synthetic_disparate_impact(angle):
    ours = impact.synthetic_sweep(angle)
    for share, (accuracy, percent) in impact.PAPER_SYNTHETIC[angle].items():
        assert ours.loc[share, "accuracy"] == pytest.approx(accuracy, abs=0.03)
        assert ours.loc[share, "p%"] == pytest.approx(percent, abs=5)


def test_adult_with_and_without_the_covariance_bound():
    free, bounded = (row for _, row in impact.adult_sweep([1.0, 0.0]).iterrows())
    assert free["accuracy"] == pytest.approx(0.846, abs=0.004)
    assert free["p%"] == pytest.approx(32, abs=2)
    assert bounded["accuracy"] == pytest.approx(0.833, abs=0.004)
    assert bounded["p%"] == pytest.approx(79, abs=6)


def test_adult_with_a_loss_budget():
    ours = impact.gamma_sweep([0.1]).iloc[0]
    assert ours["accuracy"] == pytest.approx(0.839, abs=0.004)
    assert ours["p%"] == pytest.approx(66, abs=6)


def test_compas_error_rates():
    ours = mistreatment.ends(mistreatment.sweep(mistreatment.compas(), [1.0, 0.0]))
    assert ours.loc["unconstrained", "accuracy"] == pytest.approx(0.666, abs=0.008)
    assert ours.loc["unconstrained", "FPR gap"] == pytest.approx(0.20, abs=0.03)
    assert ours.loc["unconstrained", "FNR gap"] == pytest.approx(-0.32, abs=0.04)
    assert ours.loc[list(mistreatment.CRITERIA), "accuracy"].between(0.647, 0.663).all()
    assert abs(ours.loc["FPR bound", "FPR gap"]) <= 0.03
    assert abs(ours.loc["FNR bound", "FNR gap"]) <= 0.06


# Both covariances at zero leave a constant decision here, which is warned about and not checked.
@pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_synthetic_disparate_mistreatment():
    ours = mistreatment.ends(mistreatment.sweep(mistreatment.synthetic(), [1.0, 0.0]))
    for model in ("unconstrained", "FPR bound", "FNR bound"):
        # The authors' figures are from one split of another sample.
        published = mistreatment.AUTHORS_SYNTHETIC.loc[model, "accuracy"]
        assert ours.loc[model, "accuracy"] == pytest.approx(published, abs=0.035)
    assert ours.loc["unconstrained", ["FPR gap", "FNR gap"]].min() > 0.1
    assert abs(ours.loc["FPR bound", "FPR gap"]) <= 0.03
    assert abs(ours.loc["FNR bound", "FNR gap"]) <= 0.04
