"""The views of an analysis that iterations share: scopes, interfaces, requirements and listings."""
