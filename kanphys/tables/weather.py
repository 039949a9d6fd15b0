"""EnergyPlus weather files as tables."""

import io

import pandas as pd

from kanphys.errors import InputError

# Each field's unit, and the value from which on it is missing, by the EnergyPlus data dictionary.
_FIELDS = {
    "temp_air": ("degC", 99.9),
    "temp_dew": ("degC", 99.9),
    "relative_humidity": ("%", 999),
    "atmospheric_pressure": ("Pa", 999999),
    "ghi_infrared": ("W/m^2", 9999),
    "ghi": ("W/m^2", 9999),
    "dni": ("W/m^2", 9999),
    "dhi": ("W/m^2", 9999),
    "wind_direction": ("deg", 999),
    "wind_speed": ("m/s", 999),
    "total_sky_cover": ("1", 99),
}


def read_weather(content: bytes, source: str) -> pd.DataFrame:
    """The measured fields of an EPW file. A typical year joins months of many years; here they share one."""
    from pvlib.iotools import read_epw

    try:
        text = content.decode("latin-1")
        weather, _ = read_epw(io.StringIO(text), coerce_year=2000 if text.count("\n") > 8780 else 2001)
        fields = {f"{name} [{unit}]": weather[name].where(weather[name] < top) for name, (unit, top) in _FIELDS.items()}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{source} is not a complete EPW weather file. Download it again") from None
    return pd.DataFrame(fields).rename_axis("time")
