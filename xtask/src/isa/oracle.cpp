// Asks libLLVM what its C interface does not tell: which operands an instruction writes, and one encoding of each
// opcode. `oracle.rs` builds and loads this, and declares the same `Reply`.

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <llvm/ADT/SmallString.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCFixup.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrAnalysis.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/TargetSelect.h>

using namespace llvm;

constexpr unsigned WORD_BYTES = 32;
constexpr unsigned MAX_OPERANDS = 32;
constexpr unsigned MAX_TEXT = 1024;

struct Reply {
  uint32_t opcode;
  uint32_t size;
  uint32_t operands;
  uint32_t text_size;
  std::array<int64_t, MAX_OPERANDS> values;
  std::array<char, MAX_TEXT> text;
};

struct Oracle {
  std::unique_ptr<MCRegisterInfo> registers;
  std::unique_ptr<MCAsmInfo> syntax;
  std::unique_ptr<MCSubtargetInfo> processor;
  std::unique_ptr<MCInstrInfo> instructions;
  std::unique_ptr<MCContext> context;
  std::unique_ptr<MCDisassembler> disassembler;
  std::unique_ptr<MCInstrAnalysis> state;
  std::unique_ptr<MCInstPrinter> printer;
  std::unique_ptr<MCCodeEmitter> encoder;
  std::vector<MCRegister> first_of_class;

  [[nodiscard]] int register_class(const MCOperandInfo &operand) const {
    return instructions->getOpRegClassID(operand, processor->getHwMode(MCSubtargetInfo::HwMode_RegInfo));
  }
};

static MCRegister first_register(const MCRegisterInfo &registers, const MCRegisterClass &members) {
  for (const char *prefix : {"VGPR0", "AGPR0", "SGPR0"}) {
    for (const MCPhysReg member : members) {
      if (StringRef(registers.getName(member)).starts_with(prefix)) {
        return member;
      }
    }
  }
  return members.getNumRegs() == 0 ? MCRegister() : MCRegister(*members.begin());
}

static uint32_t copy_text(StringRef text, char *out) {
  const StringRef kept = text.take_front(MAX_TEXT);
  std::copy(kept.begin(), kept.end(), out);
  return kept.size();
}

extern "C" {

void oracle_start() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  // The printer crashes on some encodings.
  CrashRecoveryContext::Enable();
}

// Null if LLVM does not know the processor.
Oracle *oracle_open(const char *name, const char *features) {
  const Triple triple("amdgcn-amd-amdhsa");
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!std::unique_ptr<MCSubtargetInfo>(target->createMCSubtargetInfo(triple, "", ""))->isCPUStringValid(name)) {
    return nullptr;
  }
  auto self = std::make_unique<Oracle>();
  self->registers.reset(target->createMCRegInfo(triple));
  self->syntax.reset(target->createMCAsmInfo(*self->registers, triple, MCTargetOptions()));
  self->processor.reset(target->createMCSubtargetInfo(triple, name, features));
  self->instructions.reset(target->createMCInstrInfo());
  self->context = std::make_unique<MCContext>(triple, self->syntax.get(), self->registers.get(), self->processor.get());
  self->disassembler.reset(target->createMCDisassembler(*self->processor, *self->context));
  self->state.reset(target->createMCInstrAnalysis(self->instructions.get()));
  self->printer.reset(target->createMCInstPrinter(triple, 0, *self->syntax, *self->instructions, *self->registers));
  self->printer->setMCInstrAnalysis(self->state.get());
  self->encoder.reset(target->createMCCodeEmitter(*self->instructions, *self->context));
  for (const MCRegisterClass &members : self->registers->regclasses()) {
    self->first_of_class.push_back(first_register(*self->registers, members));
  }
  return self.release();
}

void oracle_close(Oracle *self) { delete self; }

uint32_t oracle_opcodes(const Oracle *self) { return self->instructions->getNumOpcodes(); }

// One character for each feature, so that processors that are alike are asked once.
uint32_t oracle_features(const Oracle *self, char *out) {
  const FeatureBitset &features = self->processor->getFeatureBits();
  std::string text;
  for (size_t feature = 0; feature < features.size(); feature++) {
    text += features[feature] ? '1' : '0';
  }
  return copy_text(text, out);
}

// Encodes `opcode` with register 0 everywhere, `last` as its last immediate and `fill` as the others.
bool oracle_encode(const Oracle *self, uint32_t opcode, int64_t fill, int64_t last, uint8_t *out) {
  const MCInstrDesc &description = self->instructions->get(opcode);
  if (description.isPseudo() || description.getSize() == 0) {
    return false;
  }
  MCInst instruction;
  instruction.setOpcode(opcode);
  for (const MCOperandInfo &operand : description.operands()) {
    const int members = self->register_class(operand);
    const int64_t value = &operand == &description.operands().back() ? last : fill;
    instruction.addOperand(members < 0 ? MCOperand::createImm(value)
                                       : MCOperand::createReg(self->first_of_class[members]));
  }
  SmallString<WORD_BYTES> bytes;
  SmallVector<MCFixup> fixups;
  const bool encoded = CrashRecoveryContext().RunSafely(
      [&] { self->encoder->encodeInstruction(instruction, bytes, fixups, *self->processor); });
  std::copy_n(bytes.begin(), std::min<size_t>(bytes.size(), WORD_BYTES), out);
  return encoded;
}

// With `execute`, the instruction also changes how later ones are printed, as `s_set_vgpr_msb` does.
bool oracle_decode(Oracle *self, const uint8_t *word, bool execute, Reply *reply) {
  MCInst instruction;
  SmallString<MAX_TEXT> text;
  uint64_t size = 0;
  bool decoded = false;
  CrashRecoveryContext().RunSafely([&] {
    if (self->disassembler->getInstruction(instruction, size, {word, WORD_BYTES}, 0, nulls()) != MCDisassembler::Fail) {
      raw_svector_ostream stream(text);
      self->printer->printInst(&instruction, 0, "", *self->processor, stream);
      decoded = true;
    }
  });
  if (!decoded) {
    return false;
  }
  if (execute) {
    self->state->updateState(instruction, 0);
  }
  reply->opcode = instruction.getOpcode();
  reply->size = size;
  reply->text_size = copy_text(text, reply->text.data());
  reply->operands = std::min(instruction.getNumOperands(), MAX_OPERANDS);
  for (unsigned index = 0; index < reply->operands; index++) {
    const MCOperand &operand = instruction.getOperand(index);
    reply->values[index] = operand.isReg() ? operand.getReg().id() : -1;
  }
  return true;
}

// Bit 0: read. Bit 1: written. The rest is equal for operands that accept the same values.
uint32_t oracle_operand(const Oracle *self, uint32_t opcode, uint32_t index) {
  const MCInstrDesc &description = self->instructions->get(opcode);
  if (index >= description.getNumOperands()) {
    return 0;
  }
  uint32_t access = index < description.getNumDefs() ? 2 : 1;
  for (unsigned other = 0; other < description.getNumOperands(); other++) {
    if (description.getOperandConstraint(other, MCOI::TIED_TO) == static_cast<int>(index)) {
      access |= 1;
    }
  }
  const MCOperandInfo &operand = description.operands()[index];
  return access | (operand.OperandType << 2) | ((self->register_class(operand) + 1) << 10);
}

// What the operands do not show, as words such as `load`, `<EXEC` for a read and `>SCC` for a write.
uint32_t oracle_effects(const Oracle *self, uint32_t opcode, char *out) {
  const MCInstrDesc &description = self->instructions->get(opcode);
  std::string text = std::string(description.mayLoad() ? "load " : "") + (description.mayStore() ? "store " : "");
  for (const MCPhysReg read : description.implicit_uses()) {
    text += std::string("<") + self->registers->getName(read) + " ";
  }
  for (const MCPhysReg written : description.implicit_defs()) {
    text += std::string(">") + self->registers->getName(written) + " ";
  }
  return copy_text(text, out);
}
}
