from domain.skills import Skill
from store.base import text_column
from store.catalog import Shelf

shelf = Shelf("skills", Skill, "name", text_column("description"), text_column("content"))
