import pytest


@pytest.fixture
def skipping(mock_clock):
    """Trio's clock runs, and jumps to the next timer once a thread has had a moment to finish."""
    mock_clock.rate, mock_clock.autojump_threshold = 1, 0.002
    return mock_clock
