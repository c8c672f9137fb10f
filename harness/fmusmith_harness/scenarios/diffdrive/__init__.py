"""The scenario of the robot with a differential drive."""
