#pragma once

constexpr int GAIN = 2;
