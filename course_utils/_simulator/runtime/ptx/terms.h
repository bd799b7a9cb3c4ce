// Reads operands, and the declarations of variables.
#pragma once

#include "ptx/names.h"
#include "ptx/tokens.h"

namespace sim {

Term read_operand(Tokens& tokens, Names& names, bool may_be_list);
Term read_expression(Tokens& tokens, Names& names);

std::optional<Space> space_declared_by(std::string_view directive);  // ".shared"
Variable read_attributes(Tokens& tokens, Space space);               // up to the name
Variable read_declarator(Tokens& tokens, Names& names, const Variable& attributes);

}  // namespace sim
