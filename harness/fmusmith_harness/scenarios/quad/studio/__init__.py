"""The quad's application: its field in 3D, the editor of its map, its vehicle and its laser."""
