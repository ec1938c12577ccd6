import numpy as np
import pytest

from tests.churn_models.simulated import QUICK, customers


@pytest.fixture(scope="session")
def trained():
    """One quick training on `customers(3000)`. Leave it unchanged."""
    from churn_models import train

    frame, labels, _ = customers(3000)
    return train(frame, labels, ids=np.arange(3000), options=QUICK)
