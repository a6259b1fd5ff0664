#!/usr/bin/env python3
"""Prints src/apiserver/fields/kubernetes.txt, the fields of every kind that the real API server serves.

Its OpenAPI gives the kinds, and how lists and maps are merged. What OpenAPI leaves out comes from the type
information in the server's program: protobuf numbers, which empty values are dropped, and the names in its errors.
"""

import json

from go_types import GoField, GoProgram
from oracle import Json, plane

SCALARS = {
    "resource.Quantity": "quantity",
    "intstr.IntOrString": "intorstring",
    "v1.Time": "time",
    "v1.MicroTime": "microtime",
    "runtime.RawExtension": "raw",
    "v1.FieldsV1": "raw",
    "v1.JSON": "raw",
    "v1.JSONSchemaPropsOrArray": "any",
    "v1.JSONSchemaPropsOrBool": "any",
    "v1.JSONSchemaPropsOrStringArray": "any",
}
# Lists whose default is filled in only when they are absent. Go tells that from empty, though it writes neither.
EMPTY_DIFFERS = {("io.k8s.api.autoscaling.v2.HPAScalingRules", "policies")}
MERGING = {
    "x-kubernetes-list-type": "list",
    "x-kubernetes-list-map-keys": "keys",
    "x-kubernetes-map-type": "map",
    "x-kubernetes-patch-strategy": "patch",
    "x-kubernetes-patch-merge-key": "by",
}


def read_schemas() -> Json:
    schemas: Json = {}
    with plane.Plane() as cluster:
        for entry in json.loads(cluster.call("GET", "/openapi/v3")[1])["paths"].values():
            document = json.loads(cluster.call("GET", entry["serverRelativeURL"])[1])
            schemas |= document["components"].get("schemas", {})
    return schemas


class Table:
    def __init__(self, schemas: Json, program: GoProgram) -> None:
        self.schemas, self.program = schemas, program
        self.lines: dict[str, str] = {}
        self.versions = {"io.k8s.apimachinery.pkg.apis.meta.v1": "meta.k8s.io/v1"}
        for name, schema in schemas.items():
            for served in schema.get("x-kubernetes-group-version-kind", []):
                self.versions.setdefault(name.rsplit(".", 1)[0], f"{served['group']}/{served['version']}".lstrip("/"))

    def schema_name(self, address: int) -> str:
        package = self.program.package(address).replace("k8s.io/", "io.k8s.", 1).replace("/", ".")
        return f"{package}.{self.program.name(address).split('.')[-1]}"

    def add(self, address: int) -> str:
        """Adds a struct and all that it holds, and returns its name in the table."""
        schema = self.schemas[self.schema_name(address)]
        package, short = self.schema_name(address).rsplit(".", 1)
        name = f"{self.versions[package]}.{short}"
        if name not in self.lines:
            self.lines[name] = ""
            marks = [":atomic"] * (schema.get("x-kubernetes-map-type") == "atomic")
            marks += [":kind"] * ("x-kubernetes-group-version-kind" in schema)
            fields = self.fields(address, schema, self.versions[package], "")
            self.lines[name] = " ".join([name + "".join(marks), *fields])
        return name

    def fields(self, address: int, schema: Json, version: str, outer: str) -> list[str]:
        words = []
        for field in self.program.fields(address):
            name = field.tags["json"].split(",")[0]
            number = field.tags["protobuf"].split(",")[1] if "protobuf" in field.tags else ""
            if not name:
                words += self.fields(field.type, schema, version, f"{outer}{number}." if number else "-")
            else:
                shape = self.shape(field.type, version)
                marks = ["kept"] * ((self.schema_name(address), name) in EMPTY_DIFFERS)
                marks += self.marks(field, schema["properties"][name])
                marks += ["required"] * (name in schema.get("required", []))
                words.append(":".join([name, shape, outer if outer == "-" else outer + number, *marks]))
        return words

    def shape(self, address: int, version: str) -> str:
        kind, name = self.program.kind(address), self.program.name(address)
        if kind == "struct":
            return SCALARS.get(name) or self.add(address).removeprefix(f"{version}.")
        if kind == "string" and name != "string":
            return f"string={name}"
        if kind in ("pointer", "slice", "map"):
            element = self.shape(self.program.element(address), version)
            return "bytes" if element == "byte" else {"pointer": "", "slice": "[]", "map": "{}"}[kind] + element
        return kind

    def marks(self, field: GoField, schema: Json) -> list[str]:
        options, kind = field.tags["json"].split(",")[1:], self.program.kind(field.type)
        marks = []
        if kind == "pointer":
            marks.append("kept" if "omitempty" in options else "null")
        elif "omitzero" not in options and (kind == "struct" or "omitempty" not in options):
            marks.append("always")
        for key, mark in MERGING.items():
            if key in schema and (mark, schema[key]) != ("list", "atomic"):
                marks.append(f"{mark}={','.join(schema[key]) if mark == 'keys' else schema[key]}")
        if schema.get("default"):
            marks.append(f"default={json.dumps(schema['default'])}")
        return marks


def main() -> None:
    schemas = read_schemas()
    program = GoProgram(plane.PREFIX / "bin/kube-apiserver")
    table = Table(schemas, program)
    for address in program.named_structs():
        try:
            schema = schemas.get(table.schema_name(address), {})
        except (IndexError, UnicodeDecodeError):  # bytes that only resemble a type
            continue
        is_list = "items" in schema.get("properties", {})
        if "x-kubernetes-group-version-kind" in schema and not is_list and "WatchEvent" not in program.name(address):
            table.add(address)
    for name in sorted(table.lines):
        print(table.lines[name])


if __name__ == "__main__":
    main()
