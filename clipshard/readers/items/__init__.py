"""Makes items of clips, wherever those come from. Every reader gets its items here, so they can't disagree."""
