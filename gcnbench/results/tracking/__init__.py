"""MLflow tracking. MLflow itself runs in a child, so a store that hangs cannot hold up a sweep."""
