"""Development tools: the model zoo, the demo and the rivals. None of this is shipped."""
