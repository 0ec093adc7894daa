from domain.runs.skills import Skill
from store.base import text_column
from store.runs.resources import ResourceTable

table = ResourceTable("skills", Skill, "name", text_column("description"), text_column("content"))
