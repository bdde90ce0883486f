"""The HTTP protocols through which programs use Retinue, one package each."""
