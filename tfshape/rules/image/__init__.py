"""Images, boxes and audio."""
