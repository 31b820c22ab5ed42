"""The stages as Faust agents."""
