"""The tutorial that Help opens."""

GENERAL = """
<h4>Run</h4>
<p><b>Start</b> runs the scenario, and becomes <b>Pause</b> and <b>Resume</b>. <b>Step</b> goes to the next recorded
row, and <b>Stop</b> ends the run. <b>Speed</b> never changes the results. Drag <b>Time</b> to look back.</p>
<h4>Look</h4>
<p>Drag the view to orbit, drag with the right button to pan, and turn the wheel to zoom. <b>Follow</b> keeps the
robot in the middle. The other panel has the plots, the checks and the table of results.</p>
<h4>Change</h4>
<p>Type in a field and press Enter. Parameters marked ↻ can change during a run; stop it to change anything else.
An edit that is refused changes nothing, and <b>Undo</b> takes back one that was not.</p>
<h4>Keep</h4>
<p>Under <b>Files</b>, save the set-up as a scenario that <code>fmusmith run</code> takes, open another, or export the
results as CSV and .mat with their report.</p>
"""
