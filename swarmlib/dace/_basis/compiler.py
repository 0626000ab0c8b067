"""Compile a basis or a model into a program, in 2D or 3D.

The one-letter names are the indices of :class:`Factor` and :class:`Centre`.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import product

from . import inputs
from .algebra import Factors, count_conjugate_pairs, expand_legendre_product, iterate_splits
from .enumeration import list_functions
from .indices import BasisFunction, Centre, Function, SelfFunction, reflect_factors
from .inputs import AXIAL, LENGTH, NODES_PER_AGENT_VECTOR, PLANE_LENGTH
from .options import BasisOptions
from .program import ONE, Program, ProgramBuilder, Term

#: Maps two nodes to {node: coefficient}. It stands for Σ left × right × Σ coefficient × node.
GroupedTerms = defaultdict[tuple[int, int], defaultdict[int, complex]]

#: Memoising these for each compiler eliminates common subexpressions.
MEMOISED_METHODS = (
    "_emit_product",
    "_emit_power",
    "_emit_squared_modulus",
    "_emit_interval_map",
    "_emit_legendre",
    "_emit_pooled_sum",
    "_expand_block",
    "_emit_block_sum",
    "_emit_distinct_sum",
    "_emit_centre",
)


class Compiler:
    """Compiles one program. Each `_emit` method adds steps, and returns the node of the result."""

    def __init__(self, options: BasisOptions) -> None:
        self.options = options
        self.is_2d = options.frame is None
        channel_count = len(options.history.channels) if options.history else 0
        self.first_weight = inputs.FIRST_CHANNEL + NODES_PER_AGENT_VECTOR * channel_count
        input_count = self.first_weight + len(options.maxdeg)
        complex_inputs = {
            inputs.BEARING,
            inputs.RELATIVE_VELOCITY,
            inputs.NEIGHBOUR_PAST,
            inputs.HEADING,
            *range(inputs.VELOCITY, self.first_weight, NODES_PER_AGENT_VECTOR),
        }
        self.builder = ProgramBuilder(
            input_count,
            real_nodes=set(range(input_count)) - complex_inputs,
            neighbour_nodes=range(inputs.ENVELOPE, inputs.HEADING),
        )
        for name in MEMOISED_METHODS:
            setattr(self, name, cache(getattr(self, name)))

    def compile_design(self) -> Program:
        """Return a program whose outputs are the basis functions."""
        outputs = [
            self._emit_self_function(function)
            if isinstance(function, SelfFunction)
            else (self._emit_weighted_centre(function), self._emit_distinct_sum(function.factors))
            for function in list_functions(self.options)
        ]
        return self.builder.build_program(outputs)

    def compile_model(
        self, coefficients: Sequence[complex], output_indices: Sequence[int], output_count: int
    ) -> Program:
        """Return a program that adds each coefficient × function to the output at its index.

        The coefficients are multiplied into the expansion of each function's last block. That
        leaves one short sum for each centre and remainder, and no function is ever formed.
        """
        terms_by_output: list[GroupedTerms] = [
            defaultdict(lambda: defaultdict(complex)) for _ in range(output_count)
        ]
        functions = list_functions(self.options)
        for function, coefficient, index in zip(functions, coefficients, output_indices):
            if coefficient:
                self._accumulate_terms(terms_by_output[index], function, coefficient)
        outputs = [(self._emit_grouped_sum(groups), ONE) for groups in terms_by_output]
        return self.builder.build_program(outputs)

    def _accumulate_terms(
        self, groups: GroupedTerms, function: BasisFunction, coefficient: complex
    ) -> None:
        if isinstance(function, SelfFunction):
            common_factor, last_state = self._emit_self_function(function)
            groups[common_factor, ONE][last_state] += coefficient
        elif not function.factors:
            groups[self.first_weight, ONE][self._emit_centre(function.centre)] += coefficient
        else:
            for split_weight, block, remainder in iterate_splits(
                function.factors, self.options.pure
            ):
                remainder_sum = self._emit_distinct_sum(remainder)
                group = groups[remainder_sum, self._emit_weighted_centre(function)]
                for weight, pooled_node in self._expand_block(block):
                    group[pooled_node] += coefficient * split_weight * weight

    def _emit_grouped_sum(self, groups: GroupedTerms) -> int:
        terms: list[Term] = []
        for common_nodes, coefficient_by_node in groups.items():
            common_factor = self._emit_product(*common_nodes)
            inner_sum = self.builder.add_sum(
                (coefficient, node, ONE) for node, coefficient in coefficient_by_node.items()
            )
            terms.append((1, common_factor, inner_sum))
        return self.builder.add_sum(terms or [(0, ONE, ONE)])

    def _emit_product(self, *nodes: int) -> int:
        nodes = tuple(node for node in nodes if node != ONE)
        if len(nodes) < 2:
            return nodes[0] if nodes else ONE
        return self.builder.add_sum([(1, self._emit_product(*nodes[:-1]), nodes[-1])])

    def _emit_power(self, node: int, exponent: int) -> int:
        """A negative `exponent` means a power of the conjugate."""
        if exponent == -1:
            return self.builder.add_conjugate(node)
        if exponent in (0, 1):
            return node if exponent else ONE
        sign = 1 if exponent > 0 else -1
        lower_power = self._emit_power(node, exponent - sign)
        return self._emit_product(lower_power, self._emit_power(node, sign))

    def _emit_squared_modulus(self, node: int) -> int:
        squared_modulus = self._emit_product(node, self._emit_power(node, -1))
        self.builder.real_nodes.add(squared_modulus)
        return squared_modulus

    def _emit_interval_map(self, node: int) -> int:
        """Map [0, 1] to [-1, 1]."""
        return self.builder.add_sum([(2, node, ONE), (-1, ONE, ONE)])

    def _emit_legendre(self, node: int, degree: int) -> int:
        """Emit the unnormalised Legendre polynomial, by Bonnet's recurrence."""
        if degree < 2:
            return node if degree else ONE
        leading_term = (2 * degree - 1) / degree, node, self._emit_legendre(node, degree - 1)
        trailing_term = (1 - degree) / degree, self._emit_legendre(node, degree - 2), ONE
        return self.builder.add_sum([leading_term, trailing_term])

    def _emit_length_polynomial(self, length_node: int, degree: int) -> int:
        return self._emit_legendre(self._emit_interval_map(length_node), degree)

    def _emit_speed_polynomial(self, vector_node: int, degree: int) -> int:
        """Emit a polynomial in the squared length of the vector's component in the plane."""
        if not degree:
            return ONE
        return self._emit_length_polynomial(self._emit_squared_modulus(vector_node), degree)

    def _emit_past_monomial(self, vector_node: int, q: int, k: int, j: int) -> int:
        magnitude = self._emit_power(self._emit_squared_modulus(vector_node), q) if q else ONE
        axial = self._emit_power(vector_node + AXIAL, j)
        return self._emit_product(magnitude, axial, self._emit_power(vector_node, k))

    def _emit_pooled_sum(self, factor_count: int, indices: tuple[int, ...]) -> int:
        """Emit a sum over the neighbours. `_expand_block` normalises its polynomials."""
        n, a, m, l, b, mu, q, k, j = indices  # noqa: E741
        if (m, mu, k) < (0, 0, 0):  # the mirror image is the conjugate, which halves the work
            mirror_sum = self._emit_pooled_sum(factor_count, (n, a, -m, l, b, -mu, q, -k, j))
            return self.builder.add_conjugate(mirror_sum)
        radial = self._emit_product(
            self._emit_power(inputs.ENVELOPE, factor_count), self._emit_legendre(inputs.RADIAL, n)
        )
        bearing = self._emit_product(
            self._emit_legendre(inputs.BEARING + AXIAL, a), self._emit_power(inputs.BEARING, m)
        )
        relative_velocity = self._emit_product(
            self._emit_speed_polynomial(inputs.RELATIVE_VELOCITY, l),
            self._emit_legendre(inputs.RELATIVE_VELOCITY + AXIAL, b),
            self._emit_power(inputs.RELATIVE_VELOCITY, mu),
        )
        past_state = self._emit_past_monomial(inputs.NEIGHBOUR_PAST, q, k, j)
        angular = self._emit_product(bearing, relative_velocity, past_state)
        return self.builder.add_pooled_product(radial, angular)

    def _expand_block(self, block: Factors) -> list[tuple[float, int]]:
        """Return the sum over neighbours of a product of factors, as (weight, pooled node)."""
        n, a, m, l, b, mu, q, k, j, *_ = zip(*block)  # noqa: E741
        expansions = {
            "n": expand_legendre_product(n),
            "l": expand_legendre_product(l, "l", count_conjugate_pairs(mu)),
        }
        if not self.is_2d:  # in 2D there is no axial component, and |r̂⊥|² is 1
            expansions["a"] = expand_legendre_product(a, "a", count_conjugate_pairs(m))
            expansions["b"] = expand_legendre_product(b)
        past_indices = sum(q) + count_conjugate_pairs(k), sum(k), sum(j)
        terms = []
        for combination in product(*expansions.values()):
            weight = math.prod(
                coefficient * math.sqrt(degree + 0.5) for degree, coefficient in combination
            )
            degrees = {name: degree for name, (degree, _) in zip(expansions, combination)}
            position_indices = degrees["n"], degrees.get("a", 0), sum(m)
            velocity_indices = degrees["l"], degrees.get("b", 0), sum(mu)
            indices = position_indices + velocity_indices + past_indices
            terms.append((weight, self._emit_pooled_sum(len(block), indices)))
        return terms

    def _emit_block_sum(self, block: Factors) -> int:
        terms = self._expand_block(block)
        return self.builder.add_sum((weight, node, ONE) for weight, node in terms)

    def _emit_distinct_sum(self, factors: Factors) -> int:
        """Emit the sum of the product of `factors` over ordered tuples of distinct neighbours."""
        if len(factors) < 2:
            return self._emit_block_sum(factors) if factors else ONE
        mirror_image = reflect_factors(factors)
        if mirror_image > factors and reflect_factors(mirror_image) < mirror_image:
            return self.builder.add_conjugate(self._emit_distinct_sum(mirror_image))
        terms: list[Term] = []
        for split_weight, block, remainder in iterate_splits(factors, self.options.pure):
            if remainder:
                block_sum = self._emit_block_sum(block)
                terms.append((split_weight, block_sum, self._emit_distinct_sum(remainder)))
            else:  # the block of all the factors is seldom reused, so it gets no node
                expansion = self._expand_block(block)
                terms += [(split_weight * weight, node, ONE) for weight, node in expansion]
        return self.builder.add_sum(terms)

    def _emit_centre(self, centre: Centre) -> int:
        normalisation = math.sqrt(centre.p + 0.5)
        if self.options.frame == "heading":
            speed = self._emit_length_polynomial(inputs.VELOCITY + LENGTH, centre.p)
        else:
            speed = self._emit_product(
                self._emit_speed_polynomial(inputs.VELOCITY, centre.p),
                self._emit_legendre(inputs.VELOCITY + AXIAL, centre.s),
            )
            normalisation *= 1 if self.is_2d else math.sqrt(centre.s + 0.5)
        monomial = self._emit_product(
            self._emit_power(inputs.VELOCITY, centre.m),
            self._emit_past_monomial(inputs.OWN_PAST, centre.q, centre.k, centre.j),
        )
        return self.builder.add_sum([(normalisation, speed, monomial)])

    def _emit_weighted_centre(self, function: Function) -> int:
        order_weight = self.first_weight + len(function.factors)
        return self._emit_product(self._emit_centre(function.centre), order_weight)

    def _emit_self_function(self, function: SelfFunction) -> tuple[int, int]:
        """Return two nodes whose product is `function`. Many functions share the first."""
        states = []
        for channel, (q, m, j) in zip(function.channels, function.indices):
            channel_node = inputs.FIRST_CHANNEL + NODES_PER_AGENT_VECTOR * channel
            in_plane = channel_node
            if self.is_2d:  # relative to the heading
                in_plane = self._emit_product(channel_node, self._emit_power(inputs.HEADING, -1))
            magnitude = self._emit_length_polynomial(channel_node + PLANE_LENGTH, q)
            axial = self._emit_legendre(channel_node + AXIAL, j)
            states.append(self._emit_product(magnitude, axial, self._emit_power(in_plane, m)))
        if self.is_2d:
            rotation = self._emit_power(inputs.HEADING, self.options.charge)
        else:
            rotation = self._emit_power(inputs.VELOCITY, function.m)
        speed = self._emit_length_polynomial(inputs.VELOCITY + LENGTH, function.n)
        return self._emit_product(self.first_weight, rotation, speed, *states[:-1]), states[-1]
