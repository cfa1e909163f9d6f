"""The views of an analysis that passes share: scopes, interfaces, requirements and listings."""
