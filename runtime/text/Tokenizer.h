// Text to token ids and back, from a blob that TokenizerCompiler.h made.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

class MarkedText;
class TokenizerTables;

struct EncodeOptions {
  /// Starts with BOS if the model wants one, unless the text itself does.
  bool addBos = true;
  /// Whether the spelling of a control token, such as "</s>", becomes that token or stays text.
  bool parseSpecial = false;
};

/// Cheap to copy, and safe to use from several threads at once.
class Tokenizer {
public:
  /// Validates `blob` and reads it in place, at any alignment, so it must outlive every copy.
  explicit Tokenizer(std::string_view blob);

  /// Takes any bytes: those that are not UTF-8 become byte tokens.
  std::vector<int32_t> encode(std::string_view text, EncodeOptions options = {}) const;
  /// Adds no BOS, and parses only the added tokens that the origin of their bytes allows.
  std::vector<int32_t> encode(const MarkedText &text) const;
  /// All that a fresh `StreamDecoder` gives for `ids`.
  std::string decode(std::span<const int32_t> ids) const;

  /// The bytes that `id` stands for, or a control token's spelling. Empty for an id outside the
  /// vocabulary, which a model with a padded embedding can produce.
  std::string_view piece(int32_t id) const;
  bool isControl(int32_t id) const;
  /// The added or control token with this spelling.
  std::optional<int32_t> findAddedToken(std::string_view spelling) const;

  int32_t vocabSize() const;
  int32_t bosId() const; ///< -1 if there is none.
  int32_t eosId() const; ///< -1 if there is none.
  bool addsBos() const;
  bool lowersCase() const;
  /// EOS and the tokens that are known to end a turn, such as Llama 3's <|eot_id|>.
  std::vector<int32_t> stopIds() const;

  /// Fails, naming `sourceName`, unless this can be the tokenizer of a model with that many rows
  /// of embedding. `embedded` is the model's own tokenizer, or null.
  void checkBelongsTo(int64_t modelVocabSize, const Tokenizer *embedded,
                      std::string_view sourceName) const;
  /// The first id that stands for other text in `other`. Added tokens may differ.
  std::optional<int32_t> firstDifference(const Tokenizer &other) const;

private:
  friend class StreamDecoder;
  std::shared_ptr<const TokenizerTables> tables;
};

/// Turns ids into valid UTF-8 one at a time. It holds back an unfinished character, writes U+FFFD
/// for bytes that cannot become one, and prints nothing for control tokens.
class StreamDecoder {
public:
  /// The first text loses the space that encoding puts before it. To continue a prompt instead,
  /// push the prompt's ids first.
  explicit StreamDecoder(Tokenizer tokenizer);

  /// The text that `id` completes; may be empty.
  std::string push(int32_t id);
  /// What is still held back, since no more of its character will come.
  std::string flush();
  /// Likewise, and afterwards the decoder is as new.
  std::string finish();

private:
  Tokenizer tokenizer;
  std::string pending;
  bool atStart = true;
};

} // namespace ingot
