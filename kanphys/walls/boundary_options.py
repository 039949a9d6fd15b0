"""The options that say what temperatures a wall lies between."""

from pydantic import Field

from kanphys.tables.options import TableOptions


class SideOptions(TableOptions):
    """Each side is a column or a constant temperature."""

    outside: str | None = None
    inside: str | None = None


class BoundaryOptions(SideOptions):
    """Under a weather file, the outside is the sol-air temperature of a surface with these properties."""

    tilt: float = Field(default=90.0, ge=0, le=180)
    azimuth: float = Field(default=180.0, ge=0, le=360)
    absorptance: float = Field(default=0.6, ge=0, le=1)
    emissivity: float = Field(default=0.9, ge=0, le=1)

    def sunlit(self) -> bool:
        """Whether the outside is the sol-air temperature: no column is named, or the surface is described."""
        return self.outside is None or bool(self.model_fields_set & {"tilt", "azimuth", "absorptance", "emissivity"})
