"""Runs the part of Erl that the EMS Application Guide leaves no doubt about, and fails on anything else."""

import math
import re

FUNCTIONS = {"@SIN": math.sin, "@COS": math.cos, "@ARCSIN": math.asin, "@ARCCOS": math.acos, "@LN": math.log}
FUNCTIONS |= {"@MAX": max, "@MIN": min, "@ABS": abs}
OPERATORS = {"+": float.__add__, "-": float.__sub__, "*": float.__mul__, "/": float.__truediv__, "^": math.pow}
OPERATORS |= {"<": float.__lt__, ">": float.__gt__, "==": float.__eq__}
NAME = r"[A-Z][A-Z0-9_]*"


def read_objects(text):
    """Each object of an input file as a list of fields. Case does not matter to EnergyPlus."""
    bare = re.sub(r"!.*", "", text).upper()
    return [[field.strip() for field in text.split(",")] for text in bare.split(";") if text.strip()]


class Interpreter:
    def __init__(self, text, inputs, timestep_hours):
        objects = [(kind.rpartition(":")[2], fields) for kind, *fields in read_objects(text)]
        self.code = {fields[0]: fields[1:] for kind, fields in objects if kind in ("PROGRAM", "SUBROUTINE")}
        self.callers = [fields[1:] for kind, fields in objects if kind == "PROGRAMCALLINGMANAGER"]
        declared = [name for kind, fields in objects if kind == "GLOBALVARIABLE" for name in fields]
        declared += [*self.code, *map(str.upper, inputs)]
        assert len(set(declared)) == len(declared)
        assert all(re.fullmatch(NAME, name) and len(name) <= 100 for name in declared)
        self.shared = dict.fromkeys(declared) | {"ZONETIMESTEP": timestep_hours}

    def call(self, point):
        for calling_point, program in self.callers:
            if calling_point == point.upper():
                self.block(self.code[program], {})

    def block(self, lines, local):
        at = 0
        while at < len(lines):
            keyword, _, rest = lines[at].partition(" ")
            if keyword == "SET":
                name, expression = re.fullmatch(rf"({NAME}) = (.+)", rest).groups()
                (self.shared if name in self.shared else local)[name] = self.value(expression, local)
            elif keyword == "RUN":
                self.block(self.code[rest], {})
            else:
                end = lines.index({"IF": "ENDIF", "WHILE": "ENDWHILE"}[keyword], at)
                (self.branch if keyword == "IF" else self.loop)(lines[at:end], local)
                at = end
            at += 1

    def loop(self, lines, local):
        while self.value(lines[0].removeprefix("WHILE "), local):
            self.block(lines[1:], local)

    def branch(self, lines, local):
        starts = [at for at, line in enumerate(lines) if line.split()[0] in ("IF", "ELSEIF", "ELSE")]
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
            if lines[start] == "ELSE" or self.value(lines[start].partition(" ")[2], local):
                return self.block(lines[start + 1 : end], local)
        return None

    def value(self, expression, local):
        if expression.startswith("@"):
            function, *arguments = expression.split()
            return FUNCTIONS[function](*[self.word(argument, local) for argument in arguments])
        levels = [[]]
        for token in re.findall(r"[()]|[^\s()]+", f"({expression})"):
            if token == "(":
                levels.append([])
            elif token == ")":
                # One operation to a pair of parentheses, so the order of operations never matters.
                left, operator, right = inside if len(inside := levels.pop()) > 1 else (*inside, "*", 1.0)
                levels[-1].append(OPERATORS[operator](left, right))
            else:
                levels[-1].append(token if token in OPERATORS else self.word(token, local))
        return levels[0][0]

    def word(self, token, local):
        if token[0].isdigit():
            return float(token)
        return float(self.shared[token] if token in self.shared else local[token])
