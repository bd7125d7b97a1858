#include <algorithm>
#include <map>
#include <utility>

#include "decant/ir/builder.h"
#include "decant/ir/convert.h"
#include "decant/ir/strings.h"
#include "decant/ir/text.h"

namespace decant {
namespace {

constexpr int max_nesting = 64;

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  size_t line() const { return 1 + std::ranges::count(text_.substr(0, position_), '\n'); }

  /// The next character that is no blank and no comment; 0 at the end.
  char peek() {
    while (true) {
      position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
      if (position_ == text_.size()) return 0;
      if (text_[position_] != '#') return text_[position_];
      position_ = std::min(text_.find('\n', position_), text_.size());
    }
  }

  bool take(char symbol) {
    if (peek() != symbol) return false;
    ++position_;
    return true;
  }

  void expect(char symbol) {
    if (!take(symbol)) fail("expected '{}', found '{}'", symbol, text_.substr(position_, 12));
  }

  /// A name or a number, or quoted text.
  std::string word() {
    if (take('"')) return rest_of_quotation();
    const size_t end =
        std::min(text_.find_first_of(" \t\r\n#\"(){}[]<>,:=", position_), text_.size());
    require(end > position_, "expected a name or a number, found '{}'",
            text_.substr(position_, 12));
    const size_t start = std::exchange(position_, end);
    return std::string(text_.substr(start, end - start));
  }

  /// What stands between square brackets.
  std::string_view bracketed() {
    expect('[');
    const size_t start = position_;
    position_ = std::min(text_.find(']', start), text_.size());
    const std::string_view inside = text_.substr(start, position_ - start);
    expect(']');
    return inside;
  }

  /// Calls `item` for each entry of a comma list that ends in `closing`.
  template <class Item>
  void list_until(char closing, Item item) {
    if (take(closing)) return;
    do {
      item();
    } while (take(','));
    expect(closing);
  }

 private:
  std::string rest_of_quotation() {
    std::string text;
    for (; position_ < text_.size() && text_[position_] != '"'; ++position_) {
      if (text_[position_] == '\\' && position_ + 1 < text_.size()) ++position_;
      text += text_[position_];
    }
    expect('"');
    return text;
  }

  std::string_view text_;
  size_t position_ = 0;
};

Tensor parse_element(const std::string& word, ElementType type) {
  if (type == ElementType::string) return Tensor::of({}, Strings{word});
  if (type == ElementType::boolean) return Tensor::of({}, std::vector{parse_bool(word)});
  if (type == ElementType::u64) return Tensor::of({}, std::vector{parse_unsigned(word)});
  if (is_float(type)) return convert(Tensor::of({}, Reals{parse_real(word)}), type);
  return convert(Tensor::of({}, Ints{parse_integer(word)}), type);
}

class Parser {
 public:
  Parser(Scanner& scanner, int depth) : in_(scanner), depth_(depth) {
    require(depth < max_nesting, "graphs nest more than {} deep", max_nesting);
  }

  Graph graph() && {
    require(in_.word() == "graph", "expected 'graph'");
    if (in_.peek() != '(') graph_.name = in_.word();
    in_.expect('(');
    in_.list_until(')', [&] {
      const std::string name = in_.word();
      in_.expect(':');
      bind(name, graph_.add_parameter(name, type()));
    });
    in_.expect('{');
    while (statement()) {
    }
    in_.list_until('}', [&] {
      const std::string name = in_.word();
      graph_.add_result(name, lookup(in_.take('=') ? in_.word() : name));
    });
    return std::move(graph_);
  }

 private:
  /// False at `return`.
  bool statement() {
    const bool quoted = in_.peek() == '"';
    Strings names{in_.word()};
    if (!quoted && names[0] == "return") return false;
    while (in_.take(',')) {
      names.push_back(in_.word());
    }
    in_.expect('=');
    builder_.name = names[0];
    const std::string head = in_.word();
    const Node* node =
        in_.peek() == '[' ? builder_.constant(constant(head))->producer() : call(head);
    require(names.size() <= node->outputs().size(), "{} has {} outputs", head,
            node->outputs().size());
    for (size_t i = 0; i < names.size(); ++i) {
      node->output(i)->names = {names[i]};
      bind(names[i], node->output(i));
    }
    return true;
  }

  Node* call(const std::string& op_name) {
    const OpDef* op = find_op(op_name);
    require(op != nullptr, "there is no op named '{}'", op_name);
    Values inputs;
    Attributes attrs;
    in_.expect('(');
    in_.list_until(')', [&] {
      const std::string word = in_.word();
      if (in_.take('=')) {
        const AttrSpec* spec = op->find_attr(word);
        require(spec != nullptr, "{} has no attribute '{}'", op->name, word);
        attrs.set({spec->name, attribute(*spec)});
      } else {
        inputs.push_back(in_.peek() == '[' ? builder_.constant(constant(word)) : lookup(word));
      }
    });
    return builder_.node(*op, inputs, attrs);
  }

  AttrValue attribute(const AttrSpec& spec) {
    if (spec.kind == attr_kind<Body>()) {
      return std::make_shared<const Graph>(Parser(in_, depth_ + 1).graph());
    }
    if (spec.kind == attr_kind<Constant>()) return Constant(constant(in_.word()));
    return in_.peek() == '[' ? spec.parse(in_.bracketed()) : spec.parse(in_.word());
  }

  Tensor constant(const std::string& type_name) {
    const ElementType element = parse_element_type(type_name);
    Tensor tensor(element, parse_shape(in_.bracketed()).to_ints());
    Tensors elements;
    in_.expect('{');
    in_.list_until('}', [&] { elements.push_back(parse_element(in_.word(), element)); });
    require(std::ssize(elements) <= tensor.size() && elements.empty() == (tensor.size() == 0),
            "{} elements do not suit the shape {}", elements.size(), tensor.dims());
    for (int64_t i = 0; i < tensor.size(); ++i) {
      copy_elements(elements[i % elements.size()], 0, tensor, i);
    }
    return tensor;
  }

  ValueType type(int depth = 0) {
    require(depth < max_nesting, "types nest more than {} deep", max_nesting);
    const ElementType element = parse_element_type(in_.word());
    if (in_.take('<')) {
      const auto item = std::make_shared<const ValueType>(type(depth + 1));
      in_.expect('>');
      return {element, {Dim::unknown()}, {}, {}, item};
    }
    const std::string_view list = trim(in_.bracketed());
    if (list == "...") return {element, Shape::unranked()};
    Dims dims;
    for (const std::string_view text : split(list, ',')) {
      dims.push_back(dim(text));
    }
    return {element, dims};
  }

  Dim dim(std::string_view text) {
    if (text.empty() || text[0] < 'A') return parse_dim(text);
    const std::vector<std::string_view> parts = split(text, ':');
    const std::string label(parts[0]);
    const Bounds bounds = parts.size() > 1 ? parse_dim(parts[1]).bounds() : Bounds{};
    return symbols_.try_emplace(label, Dim::symbol(label, bounds)).first->second;
  }

  void bind(const std::string& name, Value* value) {
    require(values_.emplace(name, value).second, "'{}' is defined twice", name);
  }

  Value* lookup(const std::string& name) const {
    const auto found = values_.find(name);
    require(found != values_.end(), "'{}' is not defined", name);
    return found->second;
  }

  Scanner& in_;
  int depth_;
  Graph graph_;
  Builder builder_{graph_};
  std::map<std::string, Value*> values_;
  std::map<std::string, Dim> symbols_;
};

}  // namespace

Graph parse_graph(std::string_view text) {
  Scanner scanner(text);
  try {
    Graph graph = Parser(scanner, 0).graph();
    require(scanner.peek() == 0, "there is more text after the graph");
    return graph;
  } catch (const Error& error) {
    fail("line {}: {}", scanner.line(), error.what());
  }
}

}  // namespace decant
