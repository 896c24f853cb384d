import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import convlet
from convlet.sklearn import Classifier, Regressor


@pytest.mark.parametrize("estimator", [Classifier, Regressor])
def test_it_passes_every_check_of_an_estimator(estimator):
    results = check_estimator(estimator(epochs=60), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed and len(results) > 40


def test_cross_validation_on_a_table_of_measurements():
    assert cross_val_score(Classifier(), *load_wine(return_X_y=True), cv=3).mean() > 0.9


def test_a_regressor_does_not_learn_noise_by_heart_and_knows_its_error():
    x, y = load_diabetes(return_X_y=True)
    mean, std = Regressor().fit(x[:300], y[:300]).predict(x[300:], return_std=True)
    assert np.sqrt(np.mean((mean - y[300:]) ** 2)) < 60  # ridge regression gets 53
    assert 0.8 < np.mean(abs(mean - y[300:]) < 1.645 * std) < 0.98


def test_a_frame_with_text_is_taken_as_it_is():
    frame = pd.DataFrame({"town": ["Ulm", "Bonn"] * 50, "area": np.arange(100.0)})
    price = frame.area + 50 * (frame.town == "Ulm")
    assert Regressor(epochs=200).fit(frame, price).score(frame, price) > 0.95
    assert Classifier(epochs=200).fit(frame, price > 80).score(frame, price > 80) > 0.9


def test_a_grid_search_on_images_with_named_labels(digits):
    names = np.array(list("abcdefghij"))[digits[1]]
    estimator = Classifier("conv(4,3) relu flatten dropout(0.2) dense", epochs=8, mc_samples=5)
    search = GridSearchCV(estimator, {"lr": [1e-7, 0.01]}, cv=2, n_jobs=2).fit(digits[0], names)
    assert search.best_params_ == {"lr": 0.01} and search.score(digits[0], names) > 0.8
    assert search.best_estimator_.predict_uncertainty(digits[0]).mutual_information.max() > 0


def test_each_fit_starts_from_a_given_model(digits):
    start = convlet.train("flatten dense", digits, epochs=20, quiet=True).model
    before = start.weights()["1.weight"]
    assert Classifier(start, epochs=1).fit(*digits).score(*digits) > 0.85
    assert np.array_equal(start.weights()["1.weight"], before)
