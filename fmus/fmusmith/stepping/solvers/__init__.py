"""Error control and the methods of integration, for any `System`. They know no model."""
