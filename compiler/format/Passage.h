#pragma once

#include <string_view>

namespace ingot {

/// Ordinary prose, for when a model must read something and the user gives nothing.
constexpr std::string_view Passage =
    "The foundry stood where the river left the hills, because the wheel that worked its bellows "
    "needed a fall of water. Every morning the first person to arrive opened the sluice, raked out "
    "the furnace and laid a new fire. By noon the metal was ready to pour. The moulds were made of "
    "damp sand, pressed around a wooden pattern, and each could be used only once: to get the "
    "casting out, one had to break the mould.\n\n"
    "An apprentice asked why the pattern was always a little larger than the part. \"Iron shrinks "
    "as it cools,\" the moulder said, \"by about one part in a hundred. If you want a bar of 200 "
    "millimetres, you must carve one of 202.\" The apprentice wrote this down, and that evening "
    "she "
    "measured every casting in the yard. Most agreed with the rule. The thick ones did not, and it "
    "took her three more years to understand why.\n\n"
    "Much later, when the works belonged to her, she used to tell visitors that";

} // namespace ingot
