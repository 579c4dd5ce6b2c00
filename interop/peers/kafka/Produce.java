// Kafka's own producer. Each line of input is a command, with tabs between its words, and is answered once it is done:
//   open CODEC [TRANSACTIONAL_ID] | send TOPIC PARTITION KEY VALUE (in base64, or -) | flush | begin | commit | abort
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

public class Produce {
  static byte[] bytes(String word) {
    return word.equals("-") ? null : Base64.getDecoder().decode(word);
  }

  public static void main(String[] arguments) throws Exception {
    KafkaProducer<byte[], byte[]> producer = null;
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; System.out.println("done")) {
      String[] words = line.split("\t", -1);
      switch (words[0]) {
        case "open" -> {
          if (producer != null) producer.close();
          var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", arguments[0], "compression.type", words[1], "enable.metrics.push", false));
          if (words.length > 2) settings.put("transactional.id", words[2]);
          producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
          if (words.length > 2) producer.initTransactions();
        }
        case "send" -> producer.send(new ProducerRecord<>(words[1], Integer.parseInt(words[2]), bytes(words[3]), bytes(words[4])));
        case "flush" -> producer.flush();
        case "begin" -> producer.beginTransaction();
        case "commit" -> producer.commitTransaction();
        case "abort" -> producer.abortTransaction();
        default -> throw new IllegalArgumentException(words[0]);
      }
    }
  }
}
