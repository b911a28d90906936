"""Why a minority is hard, block by block, and which drifts it went through."""
