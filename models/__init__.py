"""The mathematics: text, topics, surprise, V2S, forecasts and moments."""
