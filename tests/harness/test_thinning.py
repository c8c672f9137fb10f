import numpy as np

from fmusmith_harness.reports.thinning import BUCKETS, MOST_BUCKETS, Envelope, outline
from fmusmith_harness.results.recording import Recording


def test_a_live_plot_stays_small_and_in_order_and_keeps_every_spike():
    rows = np.column_stack([np.arange(200_001.0), np.zeros(200_001)])
    spikes = {3: 1.0, 70_001: -2.0, 199_999: 3.0}
    rows[list(spikes), 1] = list(spikes.values())
    recording = Recording(2)
    envelope = Envelope(recording, lambda block: block[:, 1:])
    for chunk in np.array_split(rows, 37):
        recording.append(chunk)
        times, values = envelope.points().T
        assert len(times) <= 2 * MOST_BUCKETS and (np.diff(times) >= 0).all() and times[-1] == chunk[-1, 0]
    assert values[values != 0].tolist() == list(spikes.values())
    assert np.abs(times[values != 0] - list(spikes)).max() <= 2 * len(rows) / MOST_BUCKETS


def test_a_finished_plot_keeps_its_ends_and_each_spike_at_its_own_time():
    rows = np.column_stack([np.arange(100_003.0), np.zeros((100_003, 2))])
    spikes = [{5: 1.0, 6: -1.0, 100_001: 2.0}, {50_000: -3.0}]
    for column, wanted in enumerate(spikes, 1):
        rows[list(wanted), column] = list(wanted.values())
    recording = Recording(3)
    recording.append(rows)
    for (times, values), wanted in zip(outline(recording, lambda block: block[:, 1:]), spikes, strict=True):
        assert len(times) < 3 * BUCKETS and (np.diff(times) >= 0).all() and times[[0, -1]].tolist() == [0, 100_002]
        assert dict(zip(times[values != 0], values[values != 0])) == wanted
