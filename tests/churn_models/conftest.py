from dataclasses import replace

import numpy as np
import pytest

from tests.churn_models.simulated import QUICK, customers


@pytest.fixture(scope="session")
def trained():
    """One quick training on `customers(3000)`. Leave it unchanged."""
    from churn_models import train

    frame, labels, _ = customers(3000)
    return train(frame, labels, ids=np.arange(3000), options=QUICK)


@pytest.fixture
def small_paper_net(monkeypatch):
    from churn_models.training.tuning import paper_recipe

    def small_recipe(options):
        recipe = paper_recipe(options)
        return replace(recipe, net=replace(recipe.net, filters=4, units=4, grid=2, reduction=2))

    monkeypatch.setattr("churn_models.training.pipeline.paper_recipe", small_recipe)
