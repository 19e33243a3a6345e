"""What samples are cut from: shots with their flow, and random masks."""
