"""EPW files for tests."""

import pandas as pd

HEADER = (
    "LOCATION,Testing,-,DEU,made,0,52.5,13.4,1.0,40\nDESIGN CONDITIONS,0\nTYPICAL/EXTREME PERIODS,0\n"
    "GROUND TEMPERATURES,0\nHOLIDAYS/DAYLIGHT SAVINGS,No,0,0,0\nCOMMENTS 1,\nCOMMENTS 2,\n"
    "DATA PERIODS,1,1,Data,Sunday, 1/ 1,12/31\n"
)
REST = "1.5,80,101325,0,0,300,100,200,50,0,0,0,0,180,2.5,99,99,9999,99999,9,999999999,999,0.999,999,99,999,999,99"


def epw_text(temperatures, start="2001-01-01"):
    """A typical year, whose months are of different years, with these hourly air `temperatures`."""
    hours = pd.date_range(start, periods=len(temperatures), freq="h")
    rows = zip(hours.month, hours.day, hours.hour, temperatures, strict=True)
    return HEADER + "".join(f"{1990 + m},{m},{d},{h + 1},60,?,{air},{REST}\n" for m, d, h, air in rows)
