import numpy as np

from fmusmith_harness.results.recording import Recording
from fmusmith_harness.studio.panels.envelope import MOST_BUCKETS, Envelope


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
