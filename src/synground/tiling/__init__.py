"""`detail="tiled"`: where the tiles lie, their one scene, and its scores."""
