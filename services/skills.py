from services.catalog import Catalog
from store import skills

catalog = Catalog(skills.shelf, "skill", "writer", "There is no skill “{name}”.")
