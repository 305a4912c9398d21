"""What a document says about parameters and the fields of forms: their schemas, and how each is written."""

import re
from typing import Any

from tools_app.definition.json_schema.normal import bad_reference
from tools_app.definition.schema import Schema
from tools_app.sources.openapi import media, styles
from tools_app.sources.openapi.document import Document, Part, listed, mapping, text

QUERY_STRING = "querystring"  # The place of a parameter that is the whole query.
ANY_ITEM = "*"  # In the encoding of a body that is a list of parts, where the others are named by their places.
_SWAGGER_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


class Parameters:
    def __init__(self, document: Document) -> None:
        self._document = document

    def of(self, own: Part, item: Part) -> list[Part]:
        """The operation's own replace those of its path."""
        found = {}
        written = [*self._list(item.get("parameters")), *self._list(own.get("parameters"))]
        for each in map(self._document.follow, written):
            name, place = text(each.get("name")), text(each.get("in"))
            if name or place == "body":
                parameter = {**each, "name": name, "in": place}
                if "content" in each:
                    parameter["content"] = self.content(each)
                if place == "header":
                    name = name.lower()
                found[place, name] = parameter
        return list(found.values())

    def _list(self, given: object) -> list[Any]:
        """Some documents refer to a whole list."""
        reference = text(mapping(given).get("$ref"))
        if reference:
            given = self._document.at(reference)
            if given is None:
                raise bad_reference(reference)
        return listed(given)

    def content(self, holder: Part) -> dict[str, Part]:
        """A body's or a parameter's media types."""
        content = self._document.follow(holder.get("content"))
        return {media_type: self._document.follow(each) for media_type, each in content.items()}

    def schema(self, parameter: Part) -> Schema:
        content = mapping(next(iter(mapping(parameter.get("content")).values()), None))
        own = {key: value for key, value in parameter.items() if key != "required"}  # Swagger has it all in one.
        schema = mapping(parameter.get("schema", content.get("schema", own)))
        about: Part = {key: parameter[key] for key in ("description", "deprecated") if key in parameter}
        if parameter["in"] == "path":
            schema = {"minLength": 1, **schema}
        return {**schema, **about}

    def _usual_value(self, parameter: Part) -> str:
        schema = self._document.follow(self.schema(parameter))
        named = [schema.get("const"), schema.get("default"), *listed(schema.get("enum"))]
        return next(filter(None, map(text, [*named, parameter.get("example"), schema.get("example")])), "")

    def required_type(self, given: list[Part], name: str) -> str | None:
        """The media type in a header such as Accept, or "" if the document names none. None if it isn't required."""
        for each in given:
            if (each["in"], each["name"].lower(), each.get("required")) == ("header", name, True):
                return media.named_in(self._usual_value(each))
        return None

    def style(self, parameter: Part) -> Part:
        if parameter["in"] in ("path", "header"):
            usual = "simple"
        else:
            usual = "form"
        if "json" in "".join(mapping(parameter.get("content"))):
            return {"style": styles.JSON, "explode": False}
        if parameter["in"] == QUERY_STRING:
            return self._query_string_style(parameter)
        if self._document.is_swagger:
            written = text(parameter.get("collectionFormat"))
            return {"style": _SWAGGER_STYLES.get(written, usual), "explode": written == "multi"}
        style = text(parameter.get("style")) or usual
        how: Part = {"style": style, "explode": parameter.get("explode", style in ("form", "cookie")) is True}
        if parameter["in"] == "query" and parameter.get("allowReserved") is True:
            how["reserved"] = True
        return how

    def _query_string_style(self, parameter: Part) -> Part:
        for media_type, content in mapping(parameter.get("content")).items():
            if media.kind_of(media_type) == media.FORM:
                return {"style": "form", "explode": True, "encoding": self.encoding(content)}
        raise ValueError("We can write a whole query string only as a form or as JSON.")

    def encoding(self, content: Part) -> dict[str, Part]:
        written = {str(place): each for place, each in enumerate(listed(content.get("prefixEncoding")))}
        written |= {ANY_ITEM: content.get("itemEncoding"), **mapping(content.get("encoding"))}
        return {name: self._of_a_field(given) for name, given in written.items() if mapping(given)}

    def _of_a_field(self, given: Part) -> Part:
        encoding: Part = {}
        if given.keys() & {"style", "explode", "allowReserved"}:
            encoding |= self.style({**given, "in": "query"})
        if "contentType" in given:
            types = text(given["contentType"])
            encoding["media_type"] = media.plain(types)
            if not re.search(r"[,*]", types) and encoding["media_type"] != media.BYTES:
                encoding["file_type"] = encoding["media_type"]  # Where there is a choice, a file keeps its own.
        for name, header in mapping(given.get("headers")).items():
            if styles.TOKEN.fullmatch(name) and name.lower() not in ("content-type", "content-disposition"):
                value = self._usual_value({**self._document.follow(header), "in": "header"})
                if value and value.isprintable() and mapping(header).get("required") is True:
                    encoding.setdefault("headers", {})[name] = value
        return encoding
